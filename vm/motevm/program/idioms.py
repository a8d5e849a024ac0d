"""Short instruction sequences that importers, passes and the builder all need."""

from __future__ import annotations

from collections.abc import Sequence

from motevm import isa
from motevm.errors import MoteError, require
from motevm.isa import BinaryFunction, Descriptor, DType, Extent, Tensor
from motevm.isa.extents import product, show_shape
from motevm.program.emitter import Emitter


def axis_of(x: Tensor, axis: int, new_axes: int = 0) -> int:
    """Count a negative axis from the end."""
    rank = x.rank + new_axes
    require(-rank <= axis < rank, f"{x} has no axis {axis}")
    return axis % rank


def reshape(e: Emitter, x: Tensor, shape: Sequence[Extent]) -> Tensor:
    """As Reshape, but one extent may be -1."""
    extents = list(shape)
    if -1 in extents:
        known = product(extent for extent in extents if extent != -1)
        if extents.count(-1) > 1 or known == 0:
            raise MoteError(f"cannot reshape {x} to {show_shape(shape)}")
        extents[extents.index(-1)] = x.count // known
        if isinstance(x.count, int) and isinstance(known, int) and x.count % known:
            raise MoteError(f"cannot reshape {x} to {show_shape(shape)}")
    return x if tuple(extents) == x.shape else e.emit(isa.Reshape(x, tuple(extents)))


def expand_dims(e: Emitter, x: Tensor, axis: int) -> Tensor:
    axis = axis_of(x, axis, 1)
    return reshape(e, x, (*x.shape[:axis], 1, *x.shape[axis:]))


def transpose(e: Emitter, x: Tensor, order: Sequence[int]) -> Tensor:
    axes = tuple(axis_of(x, axis) for axis in order)
    return x if axes == tuple(range(x.rank)) else e.emit(isa.Dimshuffle(x, axes))


def move_axis(e: Emitter, x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(axis_of(x, destination), order.pop(axis_of(x, source)))
    return transpose(e, x, order)


def broadcast(e: Emitter, x: Tensor, shape: Sequence[Extent]) -> Tensor:
    return x if tuple(shape) == x.shape else e.emit(isa.BroadCast(x, tuple(shape)))


def cast(e: Emitter, x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else e.emit(isa.TypeCvt(x, dtype))


def binary(e: Emitter, function: BinaryFunction, a: Tensor | float, b: Tensor | float) -> Tensor:
    """Plain arithmetic, in which a Python number takes the other operand's type."""
    dtype = next(x.dtype for x in (a, b) if isinstance(x, Tensor))
    left, right = (x if isinstance(x, Tensor) else e.constant(x, dtype) for x in (a, b))
    return e.emit(isa.Arithmetic(function, left, right))


def narrow(e: Emitter, x: Tensor, axis: int, start: Extent | None, stop: Extent | None) -> Tensor:
    return e.emit(isa.SubTensor(x, (Descriptor(axis_of(x, axis), start=start, stop=stop),)))


def pad(e: Emitter, x: Tensor, widths: Sequence[tuple[Extent, Extent]], fill: Tensor) -> Tensor:
    """Surround x with the scalar `fill`: (before, after) on each axis."""
    require(len(widths) == x.rank, f"{len(widths)} paddings were given for {x}")
    shape, descriptors = [], []
    for axis, (extent, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        require(
            isa.extents.at_most(0, before) and isa.extents.at_most(0, after),
            f"padding ({before}, {after}) may be negative",
        )
        shape.append(before + extent + after)
        if before != 0 or after != 0:
            descriptors.append(Descriptor(axis, start=before, stop=before + extent))
    if not descriptors:
        return x
    ground = broadcast(e, reshape(e, fill, ()), shape)
    return e.emit(isa.SetSubTensor(ground, x, tuple(descriptors)))
