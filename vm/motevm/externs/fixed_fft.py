"""The integer Fourier transforms, rounding and wrapping where TFLM's KISS FFT does.

A complex array here has the samples' own type, and a leading axis of real and imaginary parts.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from motevm.isa import Array


def radices(points: int) -> list[int]:
    """The factors up to 5, from the last stage to the first."""
    found = []
    for radix in (4, 2, 3, 5):
        while points % radix == 0:
            found.append(radix)
            points //= radix
    return found


def twiddles(points: int, dtype: np.dtype[Any], inverse: bool) -> Array:
    """The roots of unity, and then the turns between the complex transform and the real one."""
    roots = 2 * np.pi * np.arange(points) / points
    between = np.pi * (np.arange(1, points // 2 + 1) / points + 0.5)
    angles = np.append(roots, between) * (1 if inverse else -1)
    parts = np.stack([np.cos(angles), np.sin(angles)])
    return (parts if dtype.kind == "f" else np.floor(parts * np.iinfo(dtype).max + 0.5)).astype(
        dtype
    )


def _times_i(z: Array) -> Array:
    return np.stack([-z[1], z[0]])


def _conjugate(z: Array) -> Array:
    return np.stack([z[0], -z[1]])


class FixedFft:
    def __init__(self, points: int, dtype: np.dtype[Any], inverse: bool) -> None:
        self.points, self.dtype, self.inverse = points, dtype, inverse
        self.one = int(np.iinfo(dtype).max)
        table = twiddles(points, dtype, inverse).astype(np.int64)
        self.roots, self.between = np.split(table, [points], axis=1)

    def run(self, x: Array) -> Array:
        """Along the last axis."""
        z = np.moveaxis(x.reshape(-1, x.shape[-1] // 2, 2), -1, 0)
        z = self._complex(self._tangle(z)) if self.inverse else self._untangle(self._complex(z))
        return np.moveaxis(z, 0, -1).reshape(*x.shape[:-1], -1)

    def _rounded(self, products: Array) -> Array:
        return np.asarray((products + (self.one + 1) // 2) // (self.one + 1)).astype(self.dtype)

    def _scaled(self, z: Array, factor: int) -> Array:
        return self._rounded(z.astype(np.int64) * factor)

    def _turned(self, z: Array, w: Array) -> Array:
        return self._rounded(np.stack([z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]]))

    def _complex(self, z: Array) -> Array:
        size = z.shape[-1]
        if size == 1:
            return z
        radix = radices(size)[0]
        parts = self._complex(z.reshape(*z.shape[:-1], -1, radix).swapaxes(-1, -2))
        turns = np.outer(np.arange(radix), np.arange(size // radix)) * (self.points // size)
        parts = self._turned(self._scaled(parts, self.one // radix), self.roots[:, turns])
        return np.concatenate(self._butterfly(*np.moveaxis(parts, -2, 0)), axis=-1)

    def _butterfly(self, first: Array, *rest: Array) -> list[Array]:
        radix = 1 + len(rest)
        if radix == 2:
            return [first + rest[0], first - rest[0]]
        if radix == 4:
            a, b, c = rest
            gap = _times_i(a - c if self.inverse else c - a)
            return [first + a + b + c, first - b + gap, first - a + b - c, first - b - gap]
        pairs = [(k, rest[k - 1], rest[-k]) for k in range(1, radix // 2 + 1)]
        (cos, sin), results = self.roots[:, :: self.points // radix], [sum(rest, first)] * radix
        for j in range(1, radix // 2 + 1):
            middle, side = first, np.zeros_like(first)
            for k, a, b in pairs:
                angle = min(j * k % radix, -j * k % radix)
                sign = 1 if angle == j * k % radix else -1
                middle = middle + (-(a + b >> 1) if radix == 3 else self._scaled(a + b, cos[angle]))
                side = side + sign * self._scaled(a - b, sin[angle])
            results[j], results[-j] = middle + _times_i(side), middle - _times_i(side)
        return results

    def _even_and_odd(self, z: Array) -> tuple[Array, Array, Array]:
        """Frequencies from 1 to half way, and the two parts of each."""
        k = np.arange(1, self.points // 2 + 1)
        a = self._scaled(z[..., k], self.one // 2)
        b = self._scaled(_conjugate(z[..., self.points - k]), self.one // 2)
        return k, a + b, self._turned(a - b, self.between)

    def _untangle(self, z: Array) -> Array:
        y = np.zeros((*z.shape[:-1], self.points + 1), self.dtype)
        real, imaginary = self._scaled(z[..., 0], self.one // 2)
        y[0, :, 0], y[0, :, -1] = real + imaginary, real - imaginary
        k, even, odd = self._even_and_odd(z)
        y[..., k] = (even.astype(np.int64) + odd) >> 1
        y[..., self.points - k] = _conjugate(even.astype(np.int64) - odd) >> 1
        return y

    def _tangle(self, y: Array) -> Array:
        z = np.empty_like(y[..., 1:])
        first, last = y[0, :, 0], y[0, :, -1]
        z[..., 0] = self._scaled(np.stack([first + last, first - last]), self.one // 2)
        k, even, odd = self._even_and_odd(y)
        z[..., k] = even + odd
        z[..., self.points - k] = _conjugate(even - odd)
        return z
