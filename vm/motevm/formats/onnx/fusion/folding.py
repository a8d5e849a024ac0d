"""Folds clamps, per-channel arithmetic and flattening into the layer beside them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from motevm import isa
from motevm.formats.onnx.fusion.sweep import Sweep
from motevm.isa import FLOAT32, Array, BinaryFunction, Finish, Op, Tensor
from motevm.isa.extents import is_static, product, static
from motevm.program import idioms

Layer = isa.Conv | isa.TransposedConv | isa.MatMul
_B = BinaryFunction


def with_constant(op: Op, *functions: BinaryFunction) -> tuple[Tensor, Array] | None:
    """(x, c) for float arithmetic `x op c` in which the constant leaves x's shape alone."""
    if not isinstance(op, isa.Arithmetic) or op.function not in functions or op.a.dtype != FLOAT32:
        return None
    swap = op.a.data is not None and op.function not in (_B.SUB, _B.DIV)
    x, other = (op.b, op.a) if swap else (op.a, op.b)
    if other.data is None or np.isnan(other.data).any() or op.result() != x.type:
        return None
    return x, other.data


def _behind_reshape(sweep: Sweep, x: Tensor) -> Op | None:
    op = sweep.sole_producer(x)
    return sweep.sole_producer(op.x) if isinstance(op, isa.Reshape) else op


def fold_clamp(sweep: Sweep, op: Op) -> Tensor | None:
    """Relu and Clip become the finish of the instruction before them."""
    if not (found := with_constant(op, _B.MIN, _B.MAX)) or found[1].size != 1:
        return None
    assert isinstance(op, isa.Arithmetic)
    x, limit = found[0], float(found[1].item())
    layer = _behind_reshape(sweep, x)
    if not isinstance(layer, Layer | isa.Pool | isa.Arithmetic):
        return None
    clamp = max if op.function is _B.MAX else min
    limits = (clamp(old, limit) for old in (layer.finish or Finish()).limits(FLOAT32))
    low, high = (None if abs(new) == math.inf else new for new in limits)
    if math.isinf(limit) and clamp(limit, 0) == limit:
        return None
    finished = sweep.e.emit(replace(layer, finish=Finish(low=low, high=high)))
    return idioms.reshape(sweep.e, finished, x.shape)


def fold_affine(sweep: Sweep, op: Op) -> Tensor | None:
    """Biases and batch normalisation go into a layer's weights and bias."""
    if not (found := with_constant(op, _B.ADD, _B.SUB, _B.MUL, _B.DIV)):
        return None
    assert isinstance(op, isa.Arithmetic)
    e, (x, values), layer = sweep.e, found, _behind_reshape(sweep, found[0])
    if not isinstance(layer, Layer) or layer.finish != Finish() or layer.weights.data is None:
        return None
    channels = layer.result().shape[-1]
    if values.size != 1 and not values.size == values.shape[-1] == channels:
        return None
    values = values.astype(np.float64).ravel()
    values = {_B.SUB: -values, _B.DIV: 1 / values}.get(op.function, values)
    if not np.isfinite(values).all():
        return None
    weights, bias = layer.weights, layer.bias.array if layer.bias else None
    if op.function in (_B.ADD, _B.SUB):
        bias = np.broadcast_to(values + (0 if bias is None else bias), static([channels]))
    else:
        gain = values.reshape(-1, *[1] * (1 if isinstance(layer, isa.MatMul) else 3))
        weights = e.map_weights(weights, lambda array: array * gain)
        bias = None if bias is None else bias * values
    folded = replace(
        layer, weights=weights, bias=None if bias is None else e.constant(bias, FLOAT32)
    )
    return idioms.reshape(e, e.emit(folded), x.shape)


def fold_flatten(sweep: Sweep, op: Op) -> Tensor | None:
    """A dense layer on a flattened picture reorders its weights, and not the picture."""
    if not isinstance(op, isa.MatMul) or op.weights.data is None or op.weights.rank != 2:
        return None
    e = sweep.e
    flatten = e.producer(op.x)
    shuffle = e.producer(flatten.x) if isinstance(flatten, isa.Reshape) else None
    if not isinstance(shuffle, isa.Dimshuffle):
        return None
    shape, (outputs, depth) = shuffle.result().shape, op.weights.array.shape
    kept = next((i for i in range(len(shape)) if product(shape[i:]) == depth), None)
    if kept is None or not is_static(shape[kept:]):
        return None
    # Axes of extent 1 may stand anywhere; the other leading axes must not have moved.
    moved = [axis for axis in shuffle.order if shuffle.x.shape[axis] != 1]
    leading = sum(extent != 1 for extent in shape[:kept])
    if moved[:leading] != sorted(moved)[:leading]:
        return None
    places = np.arange(depth).reshape(static(shape[kept:]))
    columns = places.transpose(np.argsort(shuffle.order[kept:])).ravel()
    weights = isa.constant(
        op.weights.array[:, columns].reshape(outputs, depth),
        op.weights.dtype,
        op.weights.name,
        op.weights.quantization,
    )
    return e.emit(replace(op, x=idioms.reshape(e, shuffle.x, op.x.shape), weights=weights))
