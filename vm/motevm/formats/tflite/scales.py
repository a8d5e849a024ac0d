"""Turns TFLite's scales and fused activations into explicit rescales and clamps."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from tflite import ActivationFunctionType as Activation

from motevm import isa
from motevm.errors import MoteError, require
from motevm.formats.tflite.model import TensorInfo
from motevm.formats.tflite.registry import QUANTIZED
from motevm.formats.tflite.tables import enum_names
from motevm.isa import INT8, UINT8, Array, Finish, Quantization, Rescale, Rounding, Tensor
from motevm.isa.rescale import round_half_away
from motevm.program import Emitter

Range = tuple[float | None, float | None]
CLAMPS: dict[int, Range] = {
    Activation.NONE: (None, None),
    Activation.RELU: (0.0, None),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}


class Affine(NamedTuple):
    """real = scale * (stored - zero)"""

    scale: float
    zero: int

    def steps(self, real: npt.ArrayLike) -> Array:
        return round_half_away(np.asarray(real, np.float32) / np.float32(self.scale)) + self.zero


def is_quantized(x: Tensor | TensorInfo) -> bool:
    return x.quantization is not None and x.dtype in QUANTIZED


def affine(x: Tensor | TensorInfo) -> Affine:
    if x.quantization is None or len(x.quantization.scale) != 1:
        raise MoteError(f"'{x.name}' must have one scale and zero point")
    zero, (low, high) = x.quantization.zero_point[0], x.dtype.limits
    require(low <= zero <= high, f"the zero point of '{x.name}' does not fit {x.dtype}")
    return Affine(x.quantization.scale[0], zero)


def zero_of(x: Tensor | TensorInfo) -> int:
    """The stored value that stands for 0."""
    return affine(x).zero if is_quantized(x) else 0


def rescale_by(factors: npt.ArrayLike, rounding: Rounding = Rounding.DOUBLE) -> Rescale:
    """As Rescale.of, but for huge factors too: an attention mask can have a scale of millions."""
    most = 2**14 - 1 if rounding is Rounding.SHORT else 2**30 - 1
    return Rescale.of(np.clip(np.asarray(factors, np.float64), -most, most), rounding)


def clamp_of(activation: int) -> Range:
    if activation not in CLAMPS:
        name = enum_names("ActivationFunctionType").get(activation, activation)
        raise MoteError(f"the fused activation {name} is not supported")
    return CLAMPS[activation]


def clamped(output: TensorInfo, clamp: Range) -> Finish:
    """A finish that only keeps the output's real value within a range."""
    if not is_quantized(output):
        return Finish(None, 0, *clamp)
    least, most = output.dtype.limits
    low, high = (
        limit if real is None else int(np.clip(affine(output).steps(real), least, most))
        for real, limit in zip(clamp, (least, most), strict=True)
    )
    return Finish(None, 0, None if low == least else low, None if high == most else high)


def finish(output: TensorInfo, rescale: Rescale | None, clamp: Range = (None, None)) -> Finish:
    return replace(clamped(output, clamp), rescale=rescale, zero_point=affine(output).zero)


def requantize(e: Emitter, x: Tensor, output: TensorInfo, clamp: Range = (None, None)) -> Tensor:
    ratio = affine(x).scale / affine(output).scale
    last = finish(output, None if ratio == 1 else rescale_by(ratio), clamp)
    return e.emit(isa.TypeCvt(x, output.dtype, affine(x).zero, finish=last))


def differ_in_scale(x: Tensor, output: TensorInfo) -> bool:
    return is_quantized(x) and is_quantized(output) and x.quantization != output.quantization


def in_scale_of(e: Emitter, x: Tensor, output: TensorInfo) -> Tensor:
    """x, ready to be copied into the output."""
    return requantize(e, x, output) if differ_in_scale(x, output) else x


def is_unsigned(x: Tensor | TensorInfo) -> bool:
    return x.quantization is not None and x.dtype == UINT8


def signed_quantization(x: Tensor | TensorInfo) -> Quantization:
    """What describes a uint8 tensor once 128 is taken from each element."""
    assert x.quantization
    return replace(x.quantization, zero_point=tuple(z - 128 for z in x.quantization.zero_point))


def flip(e: Emitter, x: Tensor) -> Tensor:
    """The same steps in the other 8-bit type."""
    dtype, offset = (INT8, -128) if x.dtype == UINT8 else (UINT8, 128)
    return e.emit(isa.TypeCvt(x, dtype, finish=Finish(zero_point=offset)))


def activate(e: Emitter, x: Tensor, output: TensorInfo, clamp: Range) -> Tensor:
    """Keep x, which has the output's scale, within a range of real values."""
    limits = clamped(output, clamp)
    return clip(e, x, (limits.low, limits.high))


def clip(e: Emitter, x: Tensor, clamp: Range) -> Tensor:
    """Keep the stored values within a range, in one instruction."""
    low, high = clamp
    if low is not None and x.dtype.is_integer:
        low = max(low, x.dtype.limits[0])
    if low is None and high is None:
        return x
    if low is None:
        return e.emit(isa.Arithmetic(isa.BinaryFunction.MIN, x, e.constant(high or 0, x.dtype)))
    last = None if high is None else Finish(high=high)
    return e.emit(isa.Arithmetic(isa.BinaryFunction.MAX, x, e.constant(low, x.dtype), finish=last))


def is_near(a: Affine, b: Affine) -> bool:
    return a.zero == b.zero and math.isclose(a.scale, b.scale, rel_tol=0.005)


def from_fixed_scale(e: Emitter, x: Tensor, fixed: Affine, output: TensorInfo) -> Tensor:
    """The result of a kernel that has one output scale. Converters declare just that one."""
    if is_near(affine(output), fixed):
        return x
    x = e.label(x, f"{output.name}/fixed", Quantization((fixed.scale,), (fixed.zero,)))
    return requantize(e, x, output)
