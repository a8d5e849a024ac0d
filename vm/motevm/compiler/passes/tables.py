"""Any element-wise function from 8 bits to 8 bits is a 256-byte table, however it is spelled."""

from __future__ import annotations

import numpy as np

from motevm import isa
from motevm.isa import INT8, UINT8, Array, Machine, Op, Tensor, UnaryFunction
from motevm.program import Emitter

_ELEMENTWISE = (isa.Unary, isa.Arithmetic, isa.Select, isa.TypeCvt)
_BYTES = (INT8, UINT8)


class Tabulator:
    """A rule that follows which tensors are functions of one 8-bit tensor, and their 256 values."""

    def __init__(self) -> None:
        self._functions: dict[Tensor, tuple[Tensor, Array]] = {}

    def __call__(self, e: Emitter, op: Op) -> Tensor | None:
        if not isinstance(op, _ELEMENTWISE) or not (found := self._evaluate(op)):
            return None
        root, values = found
        dtype = op.result().dtype
        if dtype == root.dtype and np.array_equal(values, _all_values(root)):
            return root
        if dtype in _BYTES:
            op = isa.Unary(UnaryFunction.LOOKUP, root, e.constant(values, dtype))
        result = e.emit(op)
        self._functions[result] = (root, values)
        return result

    def _evaluate(
        self, op: isa.Unary | isa.Arithmetic | isa.Select | isa.TypeCvt
    ) -> tuple[Tensor, Array] | None:
        machine, roots = Machine(), set()
        for operand in op.operands:
            if operand.data is None:
                root, machine.values[operand] = self._function_of(operand)
                roots.add(root)
            elif operand.data.size != 1 and not isinstance(op, isa.Unary):
                return None
        if (
            len(roots) != 1
            or (root := roots.pop()).dtype not in _BYTES
            or root.shape != op.result().shape
        ):
            return None
        with np.errstate(all="ignore"):
            return root, op.compute(machine).reshape(256)

    def _function_of(self, tensor: Tensor) -> tuple[Tensor, Array]:
        return self._functions.get(tensor) or (tensor, _all_values(tensor))


def _all_values(tensor: Tensor) -> Array:
    return (
        np.arange(-128, 128, dtype=np.int8)
        if tensor.dtype == INT8
        else np.arange(256, dtype=np.uint8)
    )
