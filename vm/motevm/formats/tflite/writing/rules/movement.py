"""Instructions that rearrange, repeat or join whole tensors."""

from __future__ import annotations

from motevm import isa
from motevm.formats.tflite.writing import extents
from motevm.formats.tflite.writing.fitting import affine_of, labelled
from motevm.formats.tflite.writing.graph import shaped
from motevm.formats.tflite.writing.writer import Writer, rule
from motevm.isa import Tensor
from motevm.isa.extents import is_static
from motevm.program import idioms

# Limits of TensorFlow Lite Micro's kernels.
_MOST_PARTS = 10
_MOST_TRANSPOSED_AXES = 5


@rule(isa.Reshape)
def reshape(w: Writer, op: isa.Reshape, y: Tensor) -> Tensor:
    affine = affine_of(y) or affine_of(op.x)
    if op.x.shape == y.shape:
        return w.relabel(op.x, affine)
    return w.copy(w.original(op.x), labelled(y, affine))


@rule(isa.Dimshuffle)
def transpose(w: Writer, op: isa.Dimshuffle, y: Tensor) -> Tensor:
    moved = [axis for axis in op.order if op.x.shape[axis] != 1]
    if moved == sorted(moved):
        return w.reshape(op.x, *y.shape)
    if op.x.rank > _MOST_TRANSPOSED_AXES >= len(moved):
        x = w.reshape(op.x, *(op.x.shape[axis] for axis in sorted(moved)))
        return w.reshape(idioms.transpose(w, x, list(map(sorted(moved).index, moved))), *y.shape)
    return w.call("TRANSPOSE", [op.x, op.order], shaped(op.x, *y.shape))


@rule(isa.BroadCast)
def broadcast(w: Writer, op: isa.BroadCast, y: Tensor) -> Tensor:
    if op.x.count == y.count and isinstance(y.count, int):
        return w.reshape(op.x, *y.shape)
    x = w.reshape(op.x, *op.x.shape[-y.rank :])
    x = x if x.data is None else labelled(x, affine_of(y) or affine_of(x))
    return w.call("BROADCAST_TO", [x, extents.vector(w, y.shape)], shaped(x, *y.shape))


@rule(isa.Concat)
def concatenate(w: Writer, op: isa.Concat, y: Tensor) -> Tensor:
    parts = w.alike(*([part for part in op.parts if part.shape[op.axis] != 0] or op.parts[:1]))
    while len(parts) > _MOST_PARTS:
        starts = range(0, len(parts), _MOST_PARTS)
        parts = [w.emit(isa.Concat(tuple(parts[i : i + _MOST_PARTS]), op.axis)) for i in starts]
        parts = w.alike(*parts)
    if len(parts) == 1:
        return w.reshape(parts[0], *y.shape)
    return w.call("CONCATENATION", parts, shaped(parts[0], *y.shape), axis=op.axis)


@rule(isa.ShapeOf)
def shape_of(w: Writer, op: isa.ShapeOf, y: Tensor) -> Tensor:
    is_stand_in = isinstance(w.sources.get(op.x), isa.BroadCast)  # made only to be measured
    if is_stand_in or is_static(op.x.shape):
        return extents.vector(w, op.x.shape)
    return extents.measure(w, op.x)
