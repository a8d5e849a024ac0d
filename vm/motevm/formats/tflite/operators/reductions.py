"""Operators that fold an axis away or order it."""

from __future__ import annotations

from dataclasses import replace

from motevm import isa
from motevm.formats.tflite import scales
from motevm.formats.tflite.node import Node
from motevm.formats.tflite.registry import NUMERIC, operator
from motevm.formats.tflite.scales import affine, is_quantized
from motevm.isa import Reduction, Rescale, Tensor
from motevm.program import idioms


def _reduction(node: Node, function: Reduction, x: Tensor) -> isa.Reduce:
    axes = {idioms.axis_of(x, axis) for axis in node.integers(1)} if x.rank else set()
    return isa.Reduce(function, x, tuple(sorted(axes)), bool(node.option("keep_dims")))


@operator("MEAN SUM", NUMERIC)
def mean_or_sum(node: Node) -> Tensor:
    x = node.input()
    op = _reduction(node, Reduction[node.kind], x)
    if is_quantized(x):
        rescale = Rescale.of(affine(x).scale / affine(node.output).scale)
        op = replace(op, x_zero=affine(x).zero, finish=scales.finish(node.output, rescale))
    return node.emit(op)
