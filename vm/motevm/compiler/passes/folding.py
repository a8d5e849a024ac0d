"""Rules that fold an instruction into its neighbour."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from motevm import isa
from motevm.isa import FLOAT32, Array, BinaryFunction, Op, Tensor
from motevm.isa.extents import is_static, static
from motevm.program import Emitter, idioms

_LARGEST_FACTOR = 1e6  # a larger one could make the weights overflow where the result does not
_LAYERS = (isa.Conv, isa.TransposedConv, isa.MatMul)


def _is_filled_with(e: Emitter, tensor: Tensor, value: int) -> bool:
    op = e.producer(tensor)
    data = (op.x if isinstance(op, isa.BroadCast) else tensor).data
    return data is not None and bool((data == value).all())


def _padding_widths(op: isa.SetSubTensor) -> list[tuple[int, int]] | None:
    """(before, after) on each axis, if the instruction only sets its value into a frame."""
    widths = [(0, 0)] * op.x.rank
    if op.value.rank != op.x.rank:
        return None
    for d in op.descriptors:
        before, size = d.start or 0, op.value.shape[d.axis]
        after = op.x.shape[d.axis] - size - before
        is_plain = (
            d.index is None
            and d.step in (None, 1)
            and d.stop in (before + size, None if after == 0 else -after)
        )
        if not (
            is_plain
            and isinstance(before, int)
            and isinstance(after, int)
            and min(before, after) >= 0
        ):
            return None
        widths[d.axis] = (before, after)
    framed = tuple(size + sum(pair) for size, pair in zip(op.value.shape, widths, strict=True))
    return widths if framed == op.x.shape else None


def fold_padding(e: Emitter, op: Op) -> Tensor | None:
    """conv(pad(x)) pads inside the convolution, also across the reshape of a 1-D layer."""
    if not isinstance(op, isa.Conv):
        return None
    pad = e.producer(op.x)
    if isinstance(pad, isa.Reshape):
        pad = e.producer(pad.x)
    if not isinstance(pad, isa.SetSubTensor) or not _is_filled_with(e, pad.x, op.x_zero):
        return None
    widths, shape = _padding_widths(pad), list(pad.value.shape)
    if widths and pad.x.shape != op.x.shape:
        added = [a for a in (1, 2) if op.x.shape == (*pad.x.shape[:a], 1, *pad.x.shape[a:])]
        if not added:
            return None
        widths.insert(added[0], (0, 0))
        shape.insert(added[0], 1)
    if not widths or widths[0] != (0, 0) or widths[3] != (0, 0):
        return None
    own = op.window.padding
    if op.window.same:
        if not is_static(op.x.shape[1:3]):
            return None
        own = _same_padding(op)
    padding = tuple(
        own[2 * side + axis] + widths[axis + 1][side] for side in (0, 1) for axis in (0, 1)
    )
    if max(padding) >= 2**15:
        return None
    window = replace(op.window, padding=padding, same=False)
    return e.emit(replace(op, x=idioms.reshape(e, pad.value, shape), window=window))


def _same_padding(op: isa.Conv) -> tuple[int, ...]:
    sides = []
    for axis, size in enumerate(static(op.x.shape[1:3])):
        before, outputs = static(op.window.place(axis, size, op.kernel[axis]))
        end = (
            (outputs - 1) * op.window.stride[axis]
            + (op.kernel[axis] - 1) * op.window.dilation[axis]
            + 1
        )
        sides.append((before, max(end - size - before, 0)))
    return sides[0][0], sides[1][0], sides[0][1], sides[1][1]


def _float_with_constant(op: Op, *functions: BinaryFunction) -> tuple[Tensor, Array] | None:
    if isinstance(op, isa.Arithmetic) and op.function in functions and op.a.dtype == FLOAT32:
        x, constant = (op.b, op.a) if op.a.data is not None else (op.a, op.b)
        if constant.data is not None and op.result() == x.type and np.isfinite(constant.data).all():
            return x, constant.data
    return None


def fold_bias(e: Emitter, op: Op) -> Tensor | None:
    """A float layer takes in a constant that is added to, or multiplies, each of its channels."""
    if not (found := _float_with_constant(op, BinaryFunction.ADD, BinaryFunction.MUL)):
        return None
    assert isinstance(op, isa.Arithmetic)
    (x, constant), layer = found, e.sole_producer(found[0])
    if (
        not isinstance(layer, _LAYERS)
        or layer.finish != isa.Finish()
        or not is_static(x.shape[-1:])
    ):
        return None
    if constant.size not in (1, *constant.shape[-1:]):
        return None
    each = np.broadcast_to(constant.ravel(), static(x.shape[-1:]))
    bias = layer.bias.array if layer.bias else np.zeros_like(each)
    if op.function is BinaryFunction.ADD:
        layer = replace(layer, bias=e.constant(bias + each))
    elif layer.weights.data is not None and layer.weights.dtype == FLOAT32:
        shape = (-1, 1) if isinstance(layer, isa.MatMul) else (-1, 1, 1, 1)
        if np.abs(each).max(initial=0) > _LARGEST_FACTOR:
            return None
        weights = e.constant(layer.weights.data * each.reshape(shape))
        layer = replace(layer, weights=weights, bias=e.constant(bias * each))
    else:
        return None
    return e.emit(replace(layer, finish=op.finish or isa.Finish()))


def fold_clamp(e: Emitter, op: Op) -> Tensor | None:
    """max(x, c) and min(x, c) become the clamp of the float instruction that gives x."""
    found = _float_with_constant(op, BinaryFunction.MIN, BinaryFunction.MAX)
    if not found or found[1].size != 1 or not isinstance(op, isa.Arithmetic) or op.finish:
        return None
    source = e.sole_producer(found[0])
    if not isinstance(source, (*_LAYERS, isa.Pool, isa.Arithmetic)):
        return None
    finish, limit = source.finish or isa.Finish(), float(found[1].item())
    low, high = finish.limits(FLOAT32)
    if not low <= limit <= high:
        return None
    finish = (
        replace(finish, low=limit)
        if op.function is BinaryFunction.MAX
        else replace(finish, high=limit)
    )
    return e.emit(replace(source, finish=finish))


def merge_transposes(e: Emitter, op: Op) -> Tensor | None:
    if isinstance(op, isa.Dimshuffle) and isinstance(inner := e.producer(op.x), isa.Dimshuffle):
        return idioms.transpose(e, inner.x, [inner.order[axis] for axis in op.order])
    return None


RULES = (fold_padding, fold_bias, fold_clamp, merge_transposes)
