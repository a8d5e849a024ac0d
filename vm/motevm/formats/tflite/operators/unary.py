"""Mathematical functions of one operand."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from motevm import isa
from motevm.errors import require
from motevm.formats.tflite import scales
from motevm.formats.tflite.fixed import Fixed, inverse_square_root
from motevm.formats.tflite.node import Node
from motevm.formats.tflite.registry import FLOAT, NUMERIC, REAL, operator
from motevm.formats.tflite.scales import affine, as_single, is_quantized
from motevm.isa import BOOL, FLOAT32, INT8, INT16, INT32, INT64, Array, Finish, Rescale, Tensor
from motevm.isa import BinaryFunction as F
from motevm.isa import UnaryFunction as U
from motevm.isa.fixed_point import interpolation_table
from motevm.isa.rescale import Rounding, rescale, round_half_away

_CURVES: dict[str, Callable[[Array], Array]] = {
    "COS": np.cos,
    "EXP": np.exp,
    "LOG": lambda x: np.log(np.maximum(x, 0)),
    "NEG": np.negative,
    "RSQRT": lambda x: 1 / np.sqrt(np.maximum(x, 0)),
    "SIGN": np.sign,
    "SIN": np.sin,
    "SQRT": lambda x: np.sqrt(np.maximum(x, 0)),
    "SQUARE": np.square,
}


def every_step(x: Tensor) -> Array:
    """Each value that x can hold, less its zero point."""
    least, most = x.dtype.limits
    return np.arange(least, most + 1) - affine(x).zero


def look_up_steps(node: Node, steps: Array) -> Tensor:
    """The output, from its value less the zero point for each value of the 8-bit input."""
    dtype = node.output.dtype
    require(dtype == INT8, f"the output cannot be {dtype}")
    table = np.clip(steps + affine(node.output).zero, *dtype.limits)
    return node.lookup(node.input(), table, dtype)


def tabulate(node: Node, curve: Callable[[Array], Array]) -> Tensor:
    """Any real function of a quantised input, as a table."""
    x, target = node.input(), affine(node.output)
    if x.dtype == INT16:
        return node.lookup(x, interpolation_table(curve, affine(x), target), INT16)
    reals = curve(affine(x).single * every_step(x).astype(np.float32)).astype(np.float32)
    steps = np.clip(np.nan_to_num(reals * (1 / target.single)), -512, 512)
    return look_up_steps(node, round_half_away(steps))


@operator("CEIL FLOOR ROUND", FLOAT)
def rounding(node: Node) -> Tensor:
    return node.unary(U[node.kind], node.input())


@operator("COS EXP LOG SIN SQRT", REAL)
@operator("NEG SIGN", NUMERIC)
def function(node: Node) -> Tensor:
    x = node.input()
    return tabulate(node, _CURVES[node.kind]) if is_quantized(x) else node.unary(U[node.kind], x)


@operator("SQUARE", NUMERIC)
def square(node: Node) -> Tensor:
    x = node.input()
    return tabulate(node, np.square) if is_quantized(x) else node.binary(F.MUL, x, x)


@operator("LOGICAL_NOT", (BOOL,))
def logical_not(node: Node) -> Tensor:
    return node.unary(U.NOT, node.input())


@operator("ABS", NUMERIC)
def absolute(node: Node) -> Tensor:
    x, output = node.input(), node.output
    if not is_quantized(x):
        return node.unary(U.ABS, x)
    ratio = Rescale.of(as_single(affine(x).scale / affine(output).scale))
    if x.dtype == INT8:
        return look_up_steps(node, ratio(np.abs(every_step(x))))
    steps = node.emit(isa.TypeCvt(x, INT32, affine(x).zero, finish=Finish()))
    magnitude = node.unary(U.ABS, steps)
    return node.emit(isa.TypeCvt(magnitude, x.dtype, finish=scales.finish(output, ratio)))


@operator("RSQRT", REAL)
def rsqrt(node: Node) -> Tensor:
    x = node.input()
    if x.dtype != INT8:
        return node.unary(U.RSQRT, x) if x.dtype == FLOAT32 else tabulate(node, _CURVES["RSQRT"])
    steps = every_step(x)
    column = Fixed(node.e, node.e.constant(np.maximum(steps, 2)[:, None], INT64))
    multiplier, shift = (node.e.value(part.tensor) for part in inverse_square_root(column))
    assert multiplier is not None and shift is not None
    q20 = rescale(np.array(1), multiplier[:, 0], 20 - shift[:, 0], Rounding.DOUBLE)
    gain = 1 / float(np.sqrt(affine(x).single) * affine(node.output).single)
    roots = Rescale.of(gain / 2**20)(np.where(steps == 1, 2**20, q20))
    return look_up_steps(node, np.where(steps > 0, roots, 255))
