"""Convolutions, matrix products and pools."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from motevm import abi, isa
from motevm.compiler.lowering import parameters
from motevm.compiler.lowering.context import Lowering, lowers
from motevm.compiler.lowering.global_pools import can_pool_pixels, pool_pixels
from motevm.compiler.lowering.maps import emit_map
from motevm.compiler.lowering.planes import Geometry, Plane, Slide, row_read
from motevm.compiler.lowering.views import View
from motevm.compiler.lowering.weights import Filters, Layer, Packed, pack_dense, pack_depthwise
from motevm.compiler.steps import Buffer, Record, Ref, RowForm, stored
from motevm.errors import require
from motevm.isa import FLOAT32, INT8, INT64, Align, Array, Pooling, Tensor
from motevm.isa.extents import ceil_divide, largest, maximum, product, static
from motevm.limits import MAX_INSTRUCTIONS

# A strip this long shares most of its gathering; a longer one would only cost RAM.
_STRIP_BYTES = 1024
_WIDE_STRIP_ELEMENTS = 2048  # vector kernels are so fast that they need more

RecordMaker = Callable[[Geometry, Buffer], Record]


def _padding(x: Plane, zero: int, pixels: int) -> Ref:
    count = pixels * largest(x.pixel) // x.dtype.size
    return stored(np.full(count, zero, x.dtype.numpy).tobytes())


def _dense_record(low: Lowering, packed: Packed, x_zero: int, g: Geometry, work: Buffer) -> Record:
    across, size = g.across, g.x.dtype.size
    column = g.down.taps * largest(g.x.channels)
    depth = largest(ceil_divide(column * across.taps, packed.depth_step)) * packed.depth_step
    panel = (depth * packed.panel_bytes + 7) // 8 * 8
    fields = g.fields() | {
        "weights": packed.weights,
        "parameters": packed.parameters,
        "work": Ref(work),
    }
    contiguous = across.taps == 1 or (across.dilation == 1 and g.x.pixel == column * size)
    if g.down.is_single and across.stays_inside and contiguous and depth == column * across.taps:
        work.size = max(work.size, panel)
    else:
        between = column * (across.stride if across.dilation == 1 else across.taps)
        strip = _WIDE_STRIP_ELEMENTS if "LANES" in low.family.tiles else _STRIP_BYTES // size
        tiles = max((strip - depth) // between + 1, packed.rows) // packed.rows
        chunk = max(min(tiles * packed.rows, largest(g.y.width)), 1)
        work.size = max(work.size, panel + ((chunk - 1) * between + depth) * size)
        fields |= {"chunk": chunk, "strip": Ref(work, panel), "padding": _padding(g.x, x_zero, 1)}
    return low.record(packed.opcode, "mote_layer", fields)


def _window_record(
    low: Lowering, opcode: str, fields: dict[str, Ref], zero: int | None, g: Geometry, work: Buffer
) -> Record:
    work.size = max(work.size, g.down.taps * (g.across.taps + 1) * abi.constants()["TAP_BYTES"])
    if zero is not None:
        pixels = 1 if g.down.stays_inside else max(largest(g.x.width), 1)
        fields = fields | {"padding": _padding(g.x, zero, pixels)}
    return low.record(opcode, "mote_layer", g.fields() | fields | {"work": Ref(work)})


def _emit_layer(
    low: Lowering, g: Geometry, make: RecordMaker, pixels_at_once: int, staged: bool = False
) -> None:
    """Emit a layer of one record, with what the planner needs to overlap or stream it."""
    if 0 in (g.y.batches, g.y.height, g.y.width, g.y.channels):
        return
    whole, work, result = g.for_speed(), Buffer(0), g.y.base.buffer
    record = make(whole, work)
    step = low.emit([record], [result, work])
    if not (g.x.is_static and g.y.is_static):
        return
    if whole.x.batches == 1 and whole.x.height != 0:
        in_place = staged and whole.across.is_single and not record.fields.get("chunk")
        ahead = 0 if in_place else max(pixels_at_once, record.fields.get("chunk", 0))
        step.leads[result, g.x.base.buffer] = whole.lead(ahead)
    rows, row_work = g.for_streaming(), Buffer(0)
    height, pitch = static((rows.y.height, rows.y.pitch))
    if g.x.batches == 1 and height > 1 and result.size:
        step.rows = RowForm(
            make(rows, row_work), height, result, pitch, row_read(rows.x, rows.down), work=row_work
        )


def _emit_dense(low: Lowering, filters: Filters, g: Geometry) -> None:
    is_vector = g.down == g.across == Slide() and g.y.flattened().width == 1
    packed = pack_dense(filters, low.family, is_vector)
    make = partial(_dense_record, low, packed, filters.x_zero)
    _emit_layer(low, g, make, packed.rows, staged=packed.panel_bytes > 0)


def _require_few(layer: isa.Instruction | None, records: int) -> None:
    require(
        records <= MAX_INSTRUCTIONS,
        f"{layer}: its groups and strides make {records:,} instructions;"
        f" the limit is {MAX_INSTRUCTIONS:,}",
    )


def _group_records(
    low: Lowering, op: Layer, weights: Array, g: Geometry, work: Buffer
) -> list[Record]:
    """A record for each group, over that group's share of both planes' channels."""
    inputs = weights.shape[3]
    groups = largest(g.x.channels) // inputs
    _require_few(low.origin, groups)
    outputs, records = len(weights) // groups, []
    for group in range(groups):
        filters = Filters.of(op, weights, slice(group * outputs, (group + 1) * outputs))
        x, y = (
            replace(plane, base=plane.base + group * count * plane.dtype.size, channels=count)
            for plane, count in ((g.x, inputs), (g.y, outputs))
        )
        packed = pack_dense(filters, low.family)
        records.append(_dense_record(low, packed, op.x_zero, replace(g, x=x, y=y), work))
    return records


def _geometry(low: Lowering, op: isa.Conv | isa.Pool, y: View) -> Geometry:
    down, across = (Slide.of(op.window, axis, op.x, op.kernel[axis]) for axis in (0, 1))
    return Geometry(Plane.of(low.view(op.x)), Plane.of(y), down, across)


def _may_wrap(op: isa.Conv) -> bool:
    """Whether a sum may leave the 32 bits that it is defined to have. Depthwise kernels have 64."""
    if op.x.dtype == FLOAT32 or op.is_wide:
        return False
    bias = np.abs(op.bias.array.astype(np.int64)).max() if op.bias else 0
    return bool(bias + 255 * 128 * op.weights.array[0].size >= 2**31)


@lowers(isa.Conv)
def _conv(low: Lowering, op: isa.Conv, y: Tensor) -> None:
    g, weights = _geometry(low, op, low.allocate(y)), op.weights.array
    if op.groups == 1:
        _emit_dense(low, Filters.of(op, weights), g)
    elif op.groups == len(weights) == op.x.shape[3] and not _may_wrap(op):
        packed = pack_depthwise(Filters.of(op, weights), low.family)
        fields = {"weights": packed.weights, "parameters": packed.parameters}
        make = partial(_window_record, low, packed.opcode, fields, op.x_zero)
        _emit_layer(low, g, make, low.family.tiles["WINDOW_PIXELS"])
    else:
        work = Buffer(0)
        low.emit(_group_records(low, op, weights, g.for_speed(), work), [g.y.base.buffer, work])


@lowers(isa.TransposedConv)
def _transposed_conv(low: Lowering, op: isa.TransposedConv, output: Tensor) -> None:
    """Outputs that are a whole stride apart share their taps, so each phase is a convolution."""
    x, y, work = Plane.of(low.view(op.x)), low.allocate(output), Buffer(0)
    records = []
    counts = [min(stride, largest(size)) for stride, size in zip(op.stride, op.size, strict=True)]
    _require_few(low.origin, math.prod(counts) * largest(x.channels) // op.weights.array.shape[3])
    for phases in np.ndindex(*counts):
        weights, part, slides = op.weights.array, y, []
        for axis, (phase, stride, crop) in enumerate(
            zip(phases, op.stride, op.crop, strict=True), 1
        ):
            skipped, first = divmod(phase + crop, stride)
            taps = np.arange(first, weights.shape[axis], stride)[::-1]
            weights = weights.take(taps, axis) if len(taps) else 0 * weights.take([0], axis)
            count = maximum(ceil_divide(y.shape[axis] - phase, stride), 0)
            part = part.sliced(axis, phase, count, stride)
            slide = Slide(weights.shape[axis], before=weights.shape[axis] - 1 - skipped)
            slides.append(slide.over(op.x.shape[axis], count))
        if 0 not in part.shape:
            records += _group_records(low, op, weights, Geometry(x, Plane.of(part), *slides), work)
    if records:
        low.emit(records, [y.ref.buffer, work])


@lowers(isa.MatMul)
def _matmul(low: Lowering, op: isa.MatMul, output: Tensor) -> None:
    x, y, weights = low.view(op.x), low.allocate(output), op.weights.data
    if weights is None or not is_packable(op):
        return _run_time_matmul(low, op, y)
    columns, depth = weights.shape[-2:]
    if op.weight_zero:
        weights = weights.astype(np.int16) - op.weight_zero
    rows = product(x.shape[:-1])
    planes = Plane.of(x.reshaped(1, 1, rows, depth)), Plane.of(y.reshaped(1, 1, rows, columns))
    filters = Filters.of(op, weights.reshape(columns, 1, 1, depth))
    _emit_dense(low, filters, Geometry(*planes, Slide(), Slide()))


def is_packable(op: isa.MatMul) -> bool:
    """Whether it is a pointwise convolution: one constant matrix for every row of x."""
    weights = op.weights.data
    return (
        weights is not None
        and weights.size == weights.shape[-2] * weights.shape[-1] > 0
        and not (op.weight_zero and op.weights.dtype.size > 1)
    )


def _run_time_matmul(low: Lowering, op: isa.MatMul, y: View) -> None:
    # The legalising pass has given both operands one type.
    x, weights = low.view(op.x), low.view(op.weights)
    rows, columns = (
        View(
            v.ref, v.dtype, (*v.shape[:-2], *shape), (*v.strides[:-2], v.strides[-2], v.strides[-2])
        )
        for v, shape in ((x, (x.shape[-2], 1)), (weights, (1, weights.shape[-2])))
    )
    count = max(
        len(op.bias.array) if op.bias else 1,
        len(op.finish.rescale.shift) if op.finish.rescale else 1,
    )
    bias = op.bias.array if op.bias else np.zeros(count)
    if x.dtype == FLOAT32:
        opcode, block = "MATMUL_F32", parameters.clamp(op.finish)
        channels = View.dense(stored(bias.astype("<f4").tobytes()), FLOAT32, (count,))
    else:
        opcode = "MATMUL_S8" if x.dtype == INT8 else "MATMUL_S16"
        block = parameters.arithmetic(op.finish, y.dtype, Align(op.x_zero), Align(op.weight_zero))
        table = parameters.channels(np.broadcast_to(bias, count), op.finish)
        channels = View(stored(table.tobytes()), INT64, (count,), (table.shape[1],))
    emit_map(
        low,
        opcode,
        y,
        rows,
        columns,
        channels,
        parameters=block,
        length=x.shape[-1],
        step=x.dtype.size,
    )


@lowers(isa.Pool)
def _pool(low: Lowering, op: isa.Pool, output: Tensor) -> None:
    x, y = low.view(op.x), low.allocate(output)
    g, averages = _geometry(low, op, y), op.function is Pooling.AVERAGE
    is_global = (
        op.kernel == x.shape[1:3]
        and y.shape[1:3] == (1, 1)
        and g.down.stays_inside
        and g.across.stays_inside
    )
    if is_global and can_pool_pixels(x, y):
        return pool_pixels(low, "MEAN" if averages else "MAX", y, x, op.finish)
    if x.dtype == FLOAT32:
        suffix, block = "F32", parameters.clamp(op.finish)
    else:
        suffix = "S8" if x.dtype == INT8 else "INT"
        block = parameters.block("mote_range", **parameters.range_fields(op.finish, x.dtype))
    opcode = f"{'MEAN' if averages else 'MAX'}_POOL_{suffix}"
    _emit_layer(low, g, partial(_window_record, low, opcode, {"parameters": block}, None), 1)
