"""TFLite's windows have two kinds of padding. Any other takes an operator of its own."""

from __future__ import annotations

from tflite import Padding

from motevm.formats.tflite.writing.rules.indexing import pad
from motevm.formats.tflite.writing.writer import Writer
from motevm.isa import Extent, Tensor, Window
from motevm.isa.extents import maximum


def strides(window: Window) -> dict[str, int]:
    return {"stride_h": window.stride[0], "stride_w": window.stride[1]}


def padding_code(x: Tensor, kernel: tuple[int, ...], window: Window) -> int | None:
    def places(window: Window) -> list[tuple[Extent, Extent]]:
        return [window.place(axis, x.shape[axis + 1], kernel[axis]) for axis in (0, 1)]

    for same in (window.same, not window.same):
        if places(Window(window.stride, window.dilation, same=same)) == places(window):
            return int(Padding.SAME if same else Padding.VALID)
    return None


def padded(w: Writer, x: Tensor, kernel: tuple[int, ...], window: Window, fill: float) -> Tensor:
    """x with the window's padding around it."""
    widths: list[tuple[Extent, Extent]] = [(0, 0)] * 4
    for axis, size in enumerate(x.shape[1:3]):
        before, outputs = window.place(axis, size, kernel[axis])
        covered = (outputs - 1) * window.stride[axis] + (kernel[axis] - 1) * window.dilation[axis]
        after = maximum(covered + 1 - size - before, 0) if window.same else window.padding[axis + 2]
        widths[axis + 1] = before, after
    return pad(w, x, widths, fill)
