"""Operators that scale each row by something that the whole row decides."""

from __future__ import annotations

import math

from motevm import isa
from motevm.formats.tflite import scales
from motevm.formats.tflite.node import Node
from motevm.formats.tflite.registry import REAL, operator
from motevm.formats.tflite.scales import affine
from motevm.isa import FLOAT32, INT16, Rescale, Tensor
from motevm.isa import BinaryFunction as F


@operator("SOFTMAX", REAL)
def softmax(node: Node) -> Tensor:
    x, beta = node.input(), node.option("beta", 1.0)
    if x.dtype == FLOAT32:
        return node.emit(isa.Softmax(x if beta == 1 else node.binary(F.MUL, x, beta)))
    dtype, gain = node.output.dtype, beta * affine(x).scale
    if x.dtype == INT16:
        rescale, unit, zero = Rescale.of(gain / (10 / 65535)), 2**-15, 0
    else:
        rescale, unit, zero = _to_q26(gain), 256**-dtype.size, dtype.limits[0]
    y = node.emit(isa.Softmax(x, rescale, None if dtype == x.dtype else dtype))
    return _from_fixed_scale(node, y, unit, zero)


def _to_q26(gain: float) -> Rescale:
    return Rescale.of(min(gain * 2**26, 2**30 - 1))


def _from_fixed_scale(node: Node, y: Tensor, unit: float, zero: int) -> Tensor:
    """Converters declare the scale that these kernels give. Any other needs one more step."""
    declared = affine(node.output)
    if declared.zero == zero and math.isclose(declared.scale, unit, rel_tol=0.005):
        return y
    y = node.e.label(y, f"{node.output.name}/fixed", isa.Quantization((unit,), (zero,)))
    return scales.requantize(node.e, y, node.output)
