"""Element-wise operators with two or more operands."""

from __future__ import annotations

from motevm import isa
from motevm.formats.tflite import scales
from motevm.formats.tflite.node import Node
from motevm.formats.tflite.registry import PLAIN, operator
from motevm.formats.tflite.scales import affine, is_quantized
from motevm.isa import INT16, Align, Finish, Rescale, Tensor
from motevm.isa import BinaryFunction as F


def _plain(node: Node, function: F) -> Tensor:
    finish = scales.clamped(node.output, node.clamp)
    last = None if finish == Finish() else finish
    return node.emit(isa.Arithmetic(function, node.input(0), node.input(1), finish=last))


@operator("ADD SUB", PLAIN)
def add(node: Node) -> Tensor:
    a, b, function = node.input(0), node.input(1), F[node.kind]
    if not is_quantized(a):
        return _plain(node, function)
    # Both operands go to twice the coarser scale, with headroom below it.
    headroom = 15 if a.dtype == INT16 else 20
    common = 2 * max(affine(a).scale, affine(b).scale)
    factors = [affine(x).scale / common for x in (a, b)]
    factors.append(common / (2**headroom * affine(node.output).scale))
    if function is F.SUB:
        factors = [scales.as_single(factor) for factor in factors]
    left, right, last = map(Rescale.of, factors)
    aligns = Align(affine(a).zero, headroom, left), Align(affine(b).zero, headroom, right)
    finish = scales.finish(node.output, last, node.clamp)
    return node.emit(isa.Arithmetic(function, a, b, *aligns, finish=finish))


@operator("MUL", PLAIN)
def multiply(node: Node) -> Tensor:
    a, b, output = node.input(0), node.input(1), node.output
    if not is_quantized(a):
        return _plain(node, F.MUL)
    rescale = Rescale.of(affine(a).scale * affine(b).scale / affine(output).scale)
    aligns = Align(affine(a).zero), Align(affine(b).zero)
    dtype = None if output.dtype == a.dtype else output.dtype
    finish = scales.finish(output, rescale, node.clamp)
    return node.emit(isa.Arithmetic(F.MUL, a, b, *aligns, dtype, finish))
