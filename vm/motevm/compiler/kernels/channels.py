"""The conditions under which the fast int8 kernels are exact, and helpers for their packers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from motevm.isa import Array, DType, Finish, Rounding

FAST_SHIFTS = range(1, 24)
FAST_SUM = 2**30


@dataclass(frozen=True)
class FastChannels:
    """Output channels that meet the assumptions in kernels.h. Every array is int64."""

    weights: Array  # [channels, depth]
    bias: Array
    multiplier: Array
    right_shift: Array
    zero_point: int
    rounds_once: bool

    @property
    def rounding(self) -> Array:
        """What to add before the right shift: half a step, and the zero point."""
        return np.asarray((2 * self.zero_point + 1) << (self.right_shift - 1))

    def take(self, channels: Array) -> FastChannels:
        names = ("weights", "bias", "multiplier", "right_shift")
        return replace(self, **{name: getattr(self, name)[channels] for name in names})

    def in_whole_blocks(self, size: int) -> FastChannels:
        """The last block filled up with channels of no weights, whose results are dropped."""
        count = len(self.bias)
        filled = self.take(np.minimum(np.arange(count + -count % size), count - 1))
        filled.weights[count:] = 0
        return filled

    def in_overlapping_blocks(self, size: int) -> FastChannels:
        """The last block moved back to end at the last channel, so that some are computed twice."""
        count = len(self.bias)
        starts = np.minimum(np.arange(0, count, size), count - size)
        return self.take((starts[:, None] + np.arange(size)).ravel())


def fast_channels(weights: Array, bias: Array, finish: Finish, dtype: DType) -> FastChannels | None:
    """For a layer on int8 whose bias has taken in the input's zero point."""
    scaling, zero_point = finish.rescale, finish.zero_point
    if (
        not scaling
        or scaling.rounding not in (Rounding.DOUBLE, Rounding.SINGLE)
        or not -128 <= zero_point <= 127
    ):
        return None
    weights = weights.astype(np.int64)
    swing = 128 * np.abs(weights).sum(1)
    if (np.abs(bias) + swing).max() >= 2**31:
        return None
    # A channel that can give only one value often has an extreme scale. Restate it plainly.
    least, most = (finish(bias + sign * swing, dtype).astype(np.int64) for sign in (-1, 1))
    fixed = least == most
    channels = FastChannels(
        np.where(fixed[:, None], 0, weights),
        np.where(fixed, 4 * (least - zero_point), bias),
        np.where(fixed, 2**30, scaling.multiplier),
        np.where(fixed, 1, np.negative(scaling.shift)),
        zero_point,
        scaling.rounding is Rounding.SINGLE,
    )
    fits = (np.abs(bias) + swing < FAST_SUM) | fixed
    fits &= np.isin(channels.right_shift, FAST_SHIFTS) & (channels.multiplier >= 0)
    return channels if fits.all() else None


def blocks_of(values: Array, channels: int, depth: int = 0) -> Array:
    """Pad and split [N, K] into [N / channels, channels, K], and K by `depth`."""
    padding = [(0, 0)] * values.ndim
    padding[0] = (0, -len(values) % channels)
    if depth:
        padding[1] = (0, -values.shape[1] % depth)
    padded = np.pad(values, padding)
    inner = (padded.shape[1] // depth, depth) if depth else padded.shape[1:]
    return padded.reshape(len(padded) // channels, channels, *inner)


def joined(count: int, *parts: tuple[Array, str]) -> bytes:
    """Cut each (array, NumPy type) into `count` blocks, and lay a block's pieces side by side."""
    pieces = (np.ascontiguousarray(array.astype(code)).reshape(count, -1) for array, code in parts)
    return np.hstack([piece.view(np.uint8) for piece in pieces]).tobytes()
