"""Values and state variables, on which NumPy's notation emits instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt

from motevm import isa
from motevm.errors import MoteError, require
from motevm.isa import BinaryFunction, Quantization, Tensor, UnaryFunction
from motevm.isa.dtypes import as_dtype
from motevm.isa.extents import static
from motevm.program import idioms
from motevm.program.builder.workspace import Handle, Workspace, shared_scale

Operand: TypeAlias = "Value | npt.ArrayLike"
Size: TypeAlias = "Value | int"
_Operator: TypeAlias = Callable[["Value", Operand], "Value"]


def wrap(workspace: Workspace, tensor: Tensor, quantization: Quantization | None = None) -> Value:
    """The value of a result. Labelling it here keeps later labels from changing it."""
    return Value(workspace, workspace.emitter.label(tensor, tensor.name, quantization))


def _operators(function: BinaryFunction) -> tuple[_Operator, _Operator]:
    def forward(self: Value, other: Operand) -> Value:
        return wrap(self._workspace, self._workspace.binary(function, self, other))

    def reflected(self: Value, other: Operand) -> Value:
        return wrap(self._workspace, self._workspace.binary(function, other, self))

    return forward, reflected


class Value(Handle):
    """A tensor of the program being built. Operators act on stored elements and drop the scale."""

    __array_ufunc__ = None  # makes `array + value` come here

    @property
    def tensor(self) -> Tensor:
        """The operand to put in an operation for `Builder.emit`."""
        return self._workspace.tensor(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._tensor.dtype.numpy

    @property
    def ndim(self) -> int:
        return self._tensor.rank

    @property
    def shape(self) -> tuple[Size, ...]:
        """A number for each fixed axis, and an int32 scalar for each other one."""
        workspace = self._workspace

        def measured(axis: int) -> Value:
            return wrap(workspace, workspace.emitter.emit(isa.ShapeOf(self.tensor)))[axis]

        extents = enumerate(self._tensor.shape)
        return tuple(size if isinstance(size, int) else measured(axis) for axis, size in extents)

    @property
    def quantization(self) -> Quantization | None:
        return self._tensor.quantization

    def astype(self, dtype: npt.DTypeLike) -> Value:
        """Integers wrap; floats are cut toward zero and saturate."""
        cast = idioms.cast(self._workspace.emitter, self.tensor, as_dtype(dtype))
        return self.copy() if cast is self._tensor else wrap(self._workspace, cast)

    def copy(self) -> Value:
        """A value that can be assigned to without changing this one. It costs nothing."""
        return Value(self._workspace, self.tensor)

    def reshape(self, *shape: Any) -> Value:
        extents = self._workspace.shape(shape[0] if len(shape) == 1 else shape)
        return self._moved(idioms.reshape(self._workspace.emitter, self.tensor, extents))

    def transpose(self, *order: Any) -> Value:
        axes = np.ravel(order).tolist() if order else range(self.ndim)[::-1]
        return self._moved(idioms.transpose(self._workspace.emitter, self.tensor, axes))

    def _moved(self, tensor: Tensor) -> Value:
        if tensor is self._tensor:
            return self.copy()
        return wrap(self._workspace, tensor, shared_scale(self._tensor))

    def __getitem__(self, key: Any) -> Value:
        return self._moved(self._workspace.subscript(self.tensor, key).read())

    def __setitem__(self, key: Any, value: Operand) -> None:
        workspace, x = self._workspace, self.tensor
        require(
            self._region is workspace.regions[-1],
            f"{x} was made outside this entry point, branch or loop: assign to a .copy() of it",
        )
        changed = workspace.subscript(x, key).write(workspace.tensor(value, x.dtype))
        self._tensor = wrap(workspace, changed, x.quantization)._tensor

    def __iter__(self) -> Iterator[Value]:
        require(self.ndim, f"{self._tensor} is a scalar and has no rows")
        (rows,) = static(self._tensor.shape[:1], "the number of rows to iterate over")
        return (self[row] for row in range(rows))

    def __bool__(self) -> NoReturn:
        raise MoteError(
            f"{self._tensor} has no truth value until the program runs: use Builder.if_,"
            " Builder.while_ or Builder.select, and & | ~ for 'and', 'or' and 'not'"
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise MoteError(
            f"{self._tensor} has no elements until the program runs, so NumPy cannot take it:"
            " use Builder.constant on the array, or Builder.concat to join values"
        )

    def __repr__(self) -> str:
        return f"<Value {self._tensor}>"

    def _unary(self, function: UnaryFunction) -> Value:
        return wrap(self._workspace, self._workspace.emitter.emit(isa.Unary(function, self.tensor)))

    def __neg__(self) -> Value:
        return self._unary(UnaryFunction.NEG)

    def __abs__(self) -> Value:
        return self._unary(UnaryFunction.ABS)

    def __invert__(self) -> Value:
        return self._unary(UnaryFunction.NOT)

    __add__, __radd__ = _operators(BinaryFunction.ADD)
    __sub__, __rsub__ = _operators(BinaryFunction.SUB)
    __mul__, __rmul__ = _operators(BinaryFunction.MUL)
    __floordiv__, __rfloordiv__ = _operators(BinaryFunction.FLOOR_DIV)
    __mod__, __rmod__ = _operators(BinaryFunction.FLOOR_MOD)
    __pow__, __rpow__ = _operators(BinaryFunction.POW)
    __and__, __rand__ = _operators(BinaryFunction.AND)
    __or__, __ror__ = _operators(BinaryFunction.OR)
    __xor__, __rxor__ = _operators(BinaryFunction.XOR)
    __lshift__, __rlshift__ = _operators(BinaryFunction.SHIFT_LEFT)
    __rshift__, __rrshift__ = _operators(BinaryFunction.SHIFT_RIGHT)
    __lt__, __gt__ = _operators(BinaryFunction.LESS)
    __le__, __ge__ = _operators(BinaryFunction.LESS_EQUAL)
    __eq__ = _operators(BinaryFunction.EQUAL)[0]  # type: ignore[assignment]
    __ne__ = _operators(BinaryFunction.NOT_EQUAL)[0]  # type: ignore[assignment]

    def __truediv__(self, other: Operand) -> Value:
        workspace = self._workspace
        return wrap(workspace, workspace.binary(BinaryFunction.DIV, self._real(), other))

    def __rtruediv__(self, other: Operand) -> Value:
        workspace = self._workspace
        return wrap(workspace, workspace.binary(BinaryFunction.DIV, other, self._real()))

    def _real(self) -> Value:
        return self.astype(np.float32) if self.dtype.kind in "biu" else self

    def __matmul__(self, other: Operand) -> Value:
        return _matrix_product(self._workspace, self, other)

    def __rmatmul__(self, other: Operand) -> Value:
        return _matrix_product(self._workspace, other, self)


def _matrix_product(workspace: Workspace, left: Operand, right: Operand) -> Value:
    """NumPy's product, except that integers give int32."""
    e, (a, b) = workspace.emitter, workspace.promoted(left, right)
    require(a.rank and b.rank, "a scalar has no matrix product")
    rows = a if a.rank > 1 else idioms.expand_dims(e, a, 0)
    columns = idioms.move_axis(e, b, -1, -2) if b.rank > 1 else idioms.expand_dims(e, b, 0)
    y = e.emit(isa.MatMul(rows, columns, dtype=isa.INT32 if a.dtype.is_integer else None))
    shape = y.shape[:-2] + a.shape[-2:-1] + (y.shape[-1:] if b.rank > 1 else ())
    return wrap(workspace, idioms.reshape(e, y, shape))


class Variable:
    """A state: a tensor that lives across runs, shared by all entry points."""

    def __init__(self, workspace: Workspace, state: isa.State) -> None:
        self._workspace, self._state = workspace, state

    def read(self) -> Value:
        """What it holds now. Later writes do not change the result."""
        held = self._workspace.emitter.emit(isa.ReadState(self._state))
        return wrap(self._workspace, held, self._state.initial.quantization)

    def write(self, value: Operand) -> None:
        """Replace what it holds. The value is broadcast."""
        e, initial = self._workspace.emitter, self._state.initial
        tensor = self._workspace.tensor(value, initial.dtype)
        e.emit_all(isa.WriteState(self._state, idioms.broadcast(e, tensor, initial.shape)))

    def __getitem__(self, key: Any) -> Value:
        return self.read()[key]

    def __setitem__(self, key: Any, value: Operand) -> None:
        held = self.read()
        held[key] = value
        self.write(held)

    def __iter__(self) -> Iterator[Value]:
        return iter(self.read())

    def __repr__(self) -> str:
        return f"<Variable '{self._state.name}' ({self._state.initial.type})>"
