"""Moves conversions below the instructions that only pick elements, so those work on int8.

There are two such conversions: dequantising, and the flip that makes uint8 of int8. Either
disappears once it meets its inverse or an integer layer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from motevm import isa
from motevm.formats.onnx.emitter import GraphEmitter
from motevm.formats.onnx.fusion.sweep import Sweep
from motevm.isa import FLOAT32, INT8, UINT8, Finish, Machine, Op, Tensor


def to_unsigned(x: Tensor) -> isa.TypeCvt:
    return isa.TypeCvt(x, UINT8, finish=Finish(zero_point=128))


def to_signed(e: GraphEmitter, x: Tensor) -> Tensor:
    """x - 128 as int8, for a uint8 x."""
    op = e.producer(x)
    if isinstance(op, isa.TypeCvt) and op.x.dtype == INT8 and op == to_unsigned(op.x):
        return op.x
    return e.emit(isa.TypeCvt(x, INT8, x_zero=128, finish=Finish()))


def is_dequantise(op: Op | None) -> bool:
    return isinstance(op, isa.TypeCvt) and op.scale is not None and op.dtype == FLOAT32


def picked_from(op: Op | None) -> tuple[Tensor, ...]:
    """The operands of an operation each of whose results is a copy of one of their elements."""
    match op:
        case isa.Reshape() | isa.Dimshuffle() | isa.BroadCast():
            return (op.x,)
        case isa.SubTensor() | isa.IndexingMultiAxis() | isa.Resize(sampling=isa.Sampling.NEAREST):
            return (op.x,)
        case isa.Pool(function=isa.Pooling.MAX, finish=Finish(low=None, high=None)):
            return (op.x,)
        case isa.Reduce(function=isa.Reduction.MAX | isa.Reduction.MIN, finish=None):
            return (op.x,)
        case isa.SetSubTensor() | isa.SetIndexingMultiAxis(combine=isa.Combine.SET):
            return op.x, op.value
        case isa.Select():
            return op.a, op.b
        case isa.Concat():
            return op.parts
    return ()


def with_operands(op: Op, change: Callable[[Tensor], Tensor | None]) -> Op:
    """The operation with each operand that `change` has a replacement for replaced."""

    def swap(item: Any) -> Any:
        return (change(item) if isinstance(item, Tensor) else None) or item

    return isa.base.map_contents(op, swap)


def sink_conversion(sweep: Sweep, op: Op) -> Tensor | None:
    e = sweep.e
    if isinstance(op, isa.TypeCvt) and is_dequantise(op) and _conversion(e, op.x):
        return e.emit(replace(op, x=to_signed(e, op.x), x_zero=op.x_zero - 128))
    operands = picked_from(op)
    conversion = next(filter(None, (_conversion(e, x) for x in operands)), None)
    if conversion is None:
        return None
    sources = {x: _unconverted(e, x, conversion) for x in operands}
    if not all(sources.values()):
        return None
    moved = e.emit(with_operands(op, sources.get))
    return e.emit(replace(conversion, x=e.named(moved, e.layer, conversion.x.quantization)))


def _conversion(e: GraphEmitter, x: Tensor) -> isa.TypeCvt | None:
    op = e.producer(x)
    if not isinstance(op, isa.TypeCvt):
        return None
    flips = op.x.dtype == INT8 and op == to_unsigned(op.x)
    return op if flips or (is_dequantise(op) and op.x.dtype.size <= 2) else None


def _unconverted(e: GraphEmitter, x: Tensor, conversion: isa.TypeCvt) -> Tensor | None:
    """The tensor that `conversion` turns into exactly x."""
    dtype, op = conversion.x.dtype, e.producer(x)
    if isinstance(op, isa.TypeCvt) and op.x.dtype == dtype and op == replace(conversion, x=op.x):
        return op.x
    if isinstance(op, isa.BroadCast):
        is_first = not isinstance(e.producer(op.x), isa.BroadCast)  # which keeps the search short
        fill = _unconverted(e, op.x, conversion) if is_first else None
        return fill and e.emit(replace(op, x=fill))
    if x.data is None:
        return None
    levels = np.arange(dtype.limits[0], dtype.limits[1] + 1)
    images = replace(conversion, x=isa.constant(levels, dtype)).compute(Machine())
    nearest = np.minimum(np.searchsorted(images, x.data), len(levels) - 1)
    return e.constant(levels[nearest], dtype) if np.array_equal(images[nearest], x.data) else None
