"""Computes extents at run time, as int32 tensors of one element."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from tflite import TensorType as TypeCode

from motevm import isa
from motevm.formats.tflite.writing.graph import shaped
from motevm.isa import INT32, INT64, BinaryFunction, Dim, Extent, Scalar, Shape, Tensor
from motevm.isa.extents import Compound, bounds, inner_first, maximum, minimum, static
from motevm.program import idioms

if TYPE_CHECKING:
    from motevm.formats.tflite.writing.writer import Writer

_FAR = 2**30  # beyond any axis, yet safe to add to
_MOST_STORED_NUMBERS = 1024
_OPERATORS = {
    "add": "ADD",
    "mul": "MUL",
    "floordiv": "FLOOR_DIV",
    "min": "MINIMUM",
    "max": "MAXIMUM",
}


def vector(w: Writer, extents: Sequence[Extent]) -> Tensor:
    parts: list[Tensor] = []
    for is_number, run in groupby(extents, lambda extent: isinstance(extent, int)):
        if is_number:
            parts.append(w.constant([max(-_FAR, min(n, _FAR)) for n in static(run)], INT32))
        else:
            parts += [_computed(w, extent) for extent in run]
    return w.emit(isa.Concat(tuple(parts), 0)) if parts else w.constant([], INT32)


def scalar(w: Writer, extent: Extent) -> Tensor:
    return w.reshape(vector(w, [extent]))


def reshape_operand(w: Writer, shape: Shape) -> Tensor:
    """One run-time size can be left for RESHAPE to work out."""
    sizes = [extent if isinstance(extent, int) else -1 for extent in shape]
    return vector(w, sizes if sizes.count(-1) == 1 and 0 not in sizes else shape)


def iota(w: Writer, count: Extent) -> Tensor:
    """0, 1, 2, ... below `count`."""
    if isinstance(count, int):
        return w.constant(np.arange(count), INT32)
    if (most := bounds(count)[1]) <= _MOST_STORED_NUMBERS:
        return w.reshape(idioms.narrow(w, iota(w, int(most)), 0, None, count), count)
    limit = scalar(w, count)
    return w.call("RANGE", [0, limit, 1], shaped(limit, count))


def from_start(position: Extent, size: Extent) -> Extent:
    """TFLite has no positions that count from the end."""
    return position - size * maximum(minimum(position, 0), -1)


def _computed(w: Writer, extent: Extent) -> Tensor:
    # An axis is measured in the entry's graph, so that a loop need not be handed the whole input.
    with w.inside(w.graphs[0 if isinstance(extent, Dim) else -1]) as graph:
        for part in inner_first(extent, graph.known.__contains__):
            graph.known[part] = _evaluate(w, part)
        if extent not in graph.known:
            graph.known[extent] = _evaluate(w, extent)
        return graph.known[extent]


def _evaluate(w: Writer, extent: Extent) -> Tensor:
    if isinstance(extent, Dim):
        x = next(x for x in w.graphs[-1].inputs if extent in x.shape)
        return _element(w, measure(w, x), x.shape.index(extent))
    if isinstance(extent, Scalar):
        value = _element(w, w.written(extent.tensor), extent.element)
        if value.dtype == INT64:
            value = w.binary(BinaryFunction.MAX, w.binary(BinaryFunction.MIN, value, _FAR), -_FAR)
        return w.cast(value, INT32)
    assert isinstance(extent, Compound)
    kind = _OPERATORS[extent.function]
    arguments = [vector(w, [argument]) for argument in extent.arguments]
    return reduce(lambda a, b: w.call(kind, [a, b], a), arguments)


def measure(w: Writer, x: Tensor) -> Tensor:
    like = Tensor(x.name, isa.TensorType(INT32, (x.rank,)))
    return w.call("SHAPE", [x], like, out_type=TypeCode.INT32)


def _element(w: Writer, x: Tensor, position: int) -> Tensor:
    flat = w.reshape(x, x.count)
    return flat if x.count == 1 else w.reshape(idioms.narrow(w, flat, 0, position, position + 1), 1)
