"""Follows shape arithmetic: what is known about the elements of small integer tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from motevm import isa
from motevm.isa import Array, BinaryFunction, Machine, Op, Reduction, Scalar, Tensor
from motevm.isa.dtypes import INDICES
from motevm.isa.extents import Compound, Symbolic, maximum, minimum

_MOST_ELEMENTS = 16
_MOST_TERMS = 8  # products of sums grow fast, and sizes are never that intricate
_BINARY: dict[BinaryFunction, Callable[[Any, Any], Any]] = {
    BinaryFunction.ADD: operator.add,
    BinaryFunction.SUB: operator.sub,
    BinaryFunction.MUL: operator.mul,
    BinaryFunction.MIN: minimum,
    BinaryFunction.MAX: maximum,
}
_DIVISIONS = {BinaryFunction.FLOOR_DIV: operator.floordiv, BinaryFunction.FLOOR_MOD: operator.mod}
_FOLDS: dict[Reduction, np.ufunc] = {Reduction.SUM: np.add, Reduction.PROD: np.multiply}
_MOVES = (isa.Reshape, isa.Dimshuffle, isa.BroadCast, isa.Concat, isa.SubTensor, isa.SetSubTensor)


def is_followed(tensor: Tensor) -> bool:
    count = tensor.count
    return tensor.dtype in INDICES and isinstance(count, int) and count <= _MOST_ELEMENTS


class KnownValues:
    """Maps a tensor to an array of extents: numbers, expressions, or at worst its own Scalars."""

    def __init__(self) -> None:
        self._arrays: dict[Tensor, Array] = {}

    def __getitem__(self, tensor: Tensor) -> Array:
        if tensor.data is not None:
            return tensor.data.astype(object)
        if tensor in self._arrays:
            return self._arrays[tensor]
        shape = isa.extents.static(tensor.shape, f"the shape of {tensor}")
        elements = [Scalar(tensor, element) for element in range(int(np.prod(shape)))]
        return np.array(elements, object).reshape(shape)

    def follow(self, op: Op, output: Tensor) -> Array | None:
        if not is_followed(output) or not isa.extents.is_static(output.shape):
            return None
        if (values := self._evaluate(op)) is None:
            return None
        values = np.asarray(values, object)
        if any(isinstance(x, Compound) and len(x.arguments) > _MOST_TERMS for x in values.flat):
            return None
        self._arrays[output] = values
        return values

    def _evaluate(self, op: Op) -> Any:
        if isinstance(op, isa.ShapeOf):
            return np.array(op.x.shape, object)
        if not all(map(is_followed, op.operands)) or op.regions:
            return None
        if any(isinstance(item, Symbolic) for item in op.contents):
            return None
        match op:
            case isa.TypeCvt(finish=None, scale=None) if op.x.data is None:
                return self[op.x]
            case isa.Reduce(finish=None, x_zero=0) if op.function in _FOLDS:
                return _FOLDS[op.function].reduce(self[op.x], op.axes, keepdims=op.keep_axes)
            case isa.Arithmetic(a_align=None, b_align=None, finish=None):
                return self._arithmetic(op)
            case isa.IndexingMultiAxis() if all(index.data is not None for index in op.indices):
                key: Any = (*[slice(None)] * op.axis, *(index.array for index in op.indices))
                return self[op.x][key]
        return op.compute(_SymbolicMachine(self)) if isinstance(op, _MOVES) else None

    def _arithmetic(self, op: isa.Arithmetic) -> Any:
        a, b = self[op.a], self[op.b]
        function = _BINARY.get(op.function)
        if all(isa.extents.at_most(1, divisor) for divisor in b.flat):
            function = function or _DIVISIONS.get(op.function)
            if op.function is BinaryFunction.DIV and all(isa.extents.at_most(0, x) for x in a.flat):
                function = operator.floordiv
        return np.frompyfunc(function, 2, 1)(a, b) if function else None


class _SymbolicMachine(Machine):
    def __init__(self, known: KnownValues) -> None:
        super().__init__()
        self.known = known

    def __getitem__(self, tensor: Tensor) -> Array:
        return self.known[tensor]
