"""The integer curves behind TFLite's 8-bit activations, worked out for every input at once."""

from __future__ import annotations

import math

import numpy as np

from motevm.formats.tflite.scales import Affine, rescale_by
from motevm.isa import INT16, INT32, Array
from motevm.isa.fixed_point import exp_of_negative, reciprocal
from motevm.isa.rescale import multiply_high, shift_rounding

ONE = 2**31 - 1  # in Q31


def _to_q27(steps: Array, scale: float) -> tuple[Array, Array]:
    """The magnitudes in Q27, and which of them are too large for the curve to be evaluated."""
    rescale = rescale_by(scale * 2**27)
    radius = math.floor(15 * 2.0 ** (27 - rescale.shift[0]))
    return np.abs(rescale(steps)), np.abs(steps) >= max(radius, 1)


def _exp_of_negative_q27(magnitude: Array) -> Array:
    """As `exp_of_negative`, with the extra fractional bit that can decide a rounding."""
    quarters, rest = np.divmod(magnitude - 1, 1 << 25)
    offset = (1 << 28) - 16 * (rest + 1)  # from -1/8, in Q31
    squared = multiply_high(offset, offset)
    tail = shift_rounding(multiply_high(squared, squared), 2) + multiply_high(squared, offset)
    taylor = offset + shift_rounding(multiply_high(tail, round(2**31 / 3)) + squared, 1)
    centre = round(math.exp(-1 / 8) * 2**31)
    power = centre + multiply_high(centre, taylor)
    for bit in range(6):
        factor = round(math.exp(-(2**bit) / 4) * 2**31)
        power = np.where(quarters >> bit & 1, multiply_high(power, factor), power)
    return power


def _over_one_plus(x: Array) -> Array:
    """1 / (1 + x) for x in 0..1, in Q31."""
    return reciprocal(x + 2**31)


def logistic(steps: Array, scale: float) -> Array:
    """In steps of 1/256."""
    magnitude, saturated = _to_q27(steps, scale)
    upper = np.where(saturated, ONE, _over_one_plus(_exp_of_negative_q27(magnitude)))
    share = np.where(steps > 0, upper, ONE - upper)
    return shift_rounding(np.where(magnitude == 0, 2**30, share), 23)


def tanh(steps: Array, scale: float) -> Array:
    """In steps of 1/128."""
    magnitude, saturated = _to_q27(steps, scale)
    upper = np.clip(2 * _over_one_plus(exp_of_negative(-magnitude)) - 2**31, *INT32.limits)
    return shift_rounding(np.sign(steps) * np.where(saturated, ONE, upper), 24)


def hard_swish(steps: Array, source: Affine, target: Affine) -> Array:
    """In steps of the target's scale. All of it is 16-bit arithmetic."""

    def split(real: float) -> tuple[int, int]:
        rescale = rescale_by(real)
        return min((rescale.multiplier[0] + 2**15) >> 16, 2**15 - 1), rescale.shift[0]

    def times(x: Array, multiplier: int) -> Array:
        return np.asarray((x * multiplier + 2**14) >> 15)

    fine, fine_scale = steps << 7, source.scale / 128
    multiplier, shift = split(fine_scale / (3 / 32768))
    if shift > 0:
        gate = times(np.clip(fine << (shift - 1), *INT16.limits), multiplier)
        gate = np.clip(2 * gate, *INT16.limits)
    else:
        gate = shift_rounding(times(fine, multiplier), -shift)
    multiplier, shift = split(fine_scale / target.scale)
    product = ((gate + 2**15) >> 1) * times(fine, multiplier)
    cut = np.sign(product) * (np.abs(product) >> 15)
    return shift_rounding(cut, -shift) if shift <= 0 else np.asarray(cut << shift)
