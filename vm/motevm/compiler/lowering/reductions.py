"""Instructions along an axis become maps whose points are vectors."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from motevm import isa
from motevm.compiler.lowering import parameters
from motevm.compiler.lowering.context import Lowering, lowers
from motevm.compiler.lowering.maps import allow_in_place, emit_copy, emit_map, function_code
from motevm.compiler.lowering.planes import Plane, Slide, row_read
from motevm.compiler.lowering.views import View
from motevm.compiler.steps import Buffer, Ref, RowForm, stored
from motevm.isa import (
    COMPLEX64,
    FLOAT32,
    INT8,
    INT16,
    INT64,
    Align,
    Finish,
    Reduction,
    Tensor,
    TensorType,
    fixed_point,
)
from motevm.isa.extents import is_static, product, static
from motevm.isa.reductions import divided

_MOST_SUMS = 4096  # each takes four bytes of RAM


@lowers(isa.Reduce)
def _reduce(low: Lowering, op: isa.Reduce, output: Tensor) -> None:
    # The legalising pass has made the axes neighbours.
    first = min(op.axes, default=0)
    outer, folded, inner = (
        op.x.shape[a:b]
        for a, b in ((0, first), (first, first + len(op.axes)), (first + len(op.axes), None))
    )
    x = low.view(op.x).reshaped(product(outer), product(folded), product(inner))
    y = low.allocate(output).reshaped(x.shape[0], x.shape[2])
    if _sums_pixels(op, x, y):
        assert op.finish and op.finish.rescale
        count, height = math.prod(static(folded)), next((n for n in static(folded) if n > 1), 1)
        finish = op.finish
        if op.function is Reduction.MEAN:
            finish = replace(finish, rescale=divided(op.finish.rescale, count))
        return sum_pixels(
            low, y, x.reshaped(x.shape[0], height, count // height, x.shape[2]), op.x_zero, finish
        )
    real = x.dtype == FLOAT32
    least, most = (-math.inf, math.inf) if real else x.dtype.limits
    starts = {Reduction.PROD: 1, Reduction.MIN: most - op.x_zero, Reduction.MAX: least - op.x_zero}
    dtype = FLOAT32 if real else INT64
    start = stored(np.array(starts.get(op.function, 0), dtype.numpy).tobytes())
    emit_map(
        low,
        "REDUCE_F32" if real else "REDUCE_INT",
        y,
        x.without(1),
        View.dense(start, dtype, ()),
        function=function_code(
            {"SUM": "ADD", "PROD": "MUL"}.get(op.function.name, op.function.name)
        ),
        parameters=parameters.clamp(op.finish)
        if real
        else parameters.arithmetic(op.finish, y.dtype, Align(op.x_zero)),
        length=x.shape[1],
        step=x.strides[1],
    )


def _sums_pixels(op: isa.Reduce, x: View, y: View) -> bool:
    is_sum = op.function in (Reduction.SUM, Reduction.MEAN)
    return is_sum and bool(op.finish and op.finish.rescale) and can_sum_pixels(x, y)


def can_sum_pixels(x: View, y: View) -> bool:
    """x is [batch, ..., channels]."""
    if (x.dtype, y.dtype) != (INT8, INT8) or not is_static(x.shape):
        return False
    *pixels, channels = static(x.shape[1:])
    return 0 < math.prod(pixels) < 2**22 and 0 < channels <= _MOST_SUMS


def sum_pixels(low: Lowering, y: View, x: View, x_zero: int, finish: Finish) -> None:
    batches, height, width, channels = static(x.shape)
    sums, plane = Buffer(4 * channels), Plane.of(x)
    fields = {
        "x": plane.fields(),
        "y": Plane.of(y.reshaped(batches, 1, 1, channels)).fields(),
        "down": Slide().fields(),
        "across": Slide().fields(),
        "batches": batches,
        "inputs": channels,
        "outputs": channels,
        "parameters": parameters.arithmetic(finish, INT8, Align(x_zero)),
        "work": Ref(sums),
    }
    one_row = Plane.of(x.reshaped(batches, 1, height * width, channels)).fields()
    whole, record = (
        low.record("SUM_PIXELS_S8", "mote_layer", f) for f in (fields | {"x": one_row}, fields)
    )
    step = low.emit([whole], [y.ref.buffer, sums])
    if batches == 1:
        step.rows = RowForm(record, height, y.ref.buffer, 0, row_read(plane, Slide()), work=sums)


@lowers(isa.ArgSort)
def _argsort(low: Lowering, op: isa.ArgSort, output: Tensor) -> None:
    x, y = low.view(op.x), low.allocate(output)
    order = (*(axis for axis in range(op.x.rank) if axis != op.axis), op.axis)
    result = heaps = y.permuted(order)
    if not result.is_dense:
        heaps = low.temporary(TensorType(y.dtype, result.shape))
    wanted = min(2**31 if op.count is None else op.count, 2**31)
    emit_map(
        low,
        "ARGSORT",
        heaps.without(-1),
        x.without(op.axis),
        function=function_code("MAX" if op.descending else "MIN"),
        parameters=stored(np.array(wanted, "<u4").tobytes()),
        length=x.shape[op.axis],
        step=x.strides[op.axis],
    )
    if heaps is not result:
        emit_copy(low, result, heaps)


@lowers(isa.Softmax)
def _softmax(low: Lowering, op: isa.Softmax, output: Tensor) -> None:
    x, y = low.view(op.x), low.allocate(output)
    tables: Ref | int = 0
    if x.dtype == INT8:
        tables = stored(op.exponentials().astype("<i4").tobytes())
    elif x.dtype == INT16:
        exp, reciprocal = fixed_point.softmax_tables()
        fields = parameters.rescale_fields(op.rescale)
        tables = parameters.block("mote_softmax_tables", exp=exp, reciprocal=reciprocal, **fields)
    opcode = {INT8: "SOFTMAX_S8", INT16: "SOFTMAX_S16", FLOAT32: "SOFTMAX_F32"}[x.dtype]
    step = emit_map(
        low,
        opcode,
        y.without(-1),
        x.without(-1),
        parameters=tables,
        length=x.shape[-1],
        step=x.dtype.size,
    )
    if x.dtype == y.dtype and is_static(x.shape):
        allow_in_place(step, y, [x])


@lowers(isa.Fft)
def _fft(low: Lowering, op: isa.Fft, output: Tensor) -> None:
    x, y = low.view(op.x), low.allocate(output)
    (length,) = static(x.shape[-1:])
    bins = y if y.shape == x.shape else low.temporary(TensorType(COMPLEX64, x.shape))
    twiddles = np.exp(-2j * np.pi * np.arange(length // 2) / length).astype(np.complex64)
    emit_map(
        low,
        "FFT",
        bins.without(-1),
        x.without(-1),
        parameters=stored(twiddles.tobytes()),
        length=length,
        step=x.dtype.size,
    )
    if bins is not y:
        emit_copy(low, y, bins.sliced(len(x.shape) - 1, 0, y.shape[-1]))
