"""The geometry of spatial records: pictures, and windows that slide over them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motevm.compiler.lowering.maps import dtype_code
from motevm.compiler.lowering.views import View
from motevm.compiler.steps import Area, Ref, RowRead
from motevm.isa import DType, Extent, Tensor, Window
from motevm.isa.extents import at_most, is_static, product, static


@dataclass(frozen=True)
class Plane:
    base: Ref
    dtype: DType
    batches: Extent
    height: Extent
    width: Extent
    channels: Extent
    batch: Extent  # this and the next two are strides, in bytes
    pitch: Extent
    pixel: Extent

    @staticmethod
    def of(view: View) -> Plane:
        batches, height, width, channels = view.shape
        return Plane(view.ref, view.dtype, batches, height, width, channels, *view.strides[:3])

    @property
    def is_static(self) -> bool:
        return is_static(
            (self.base.offset, self.batches, self.height, self.width, self.channels, self.pitch)
        )

    @property
    def is_gapless(self) -> bool:
        return self.pitch == self.width * self.pixel and self.batch == self.height * self.pitch

    def turned(self) -> Plane:
        """Rows as columns, for a plane that has only one of either."""
        if self.height == 1:
            return replace(self, height=self.width, width=1, pitch=self.pixel)
        return replace(self, height=1, width=self.height, pixel=self.pitch)

    def flattened(self) -> Plane:
        """Every pixel in one row."""
        return replace(
            self, batches=1, height=1, width=product((self.batches, self.height, self.width))
        )

    def fields(self) -> dict[str, Any]:
        names = ("base", "height", "width", "pixel", "pitch", "batch")
        return {name: getattr(self, name) for name in names} | {"dtype": dtype_code(self.dtype)}


@dataclass(frozen=True)
class Slide:
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: Extent = 0
    stays_inside: bool = True

    @staticmethod
    def of(window: Window, axis: int, x: Tensor, taps: int) -> Slide:
        size = x.shape[axis + 1]
        before, outputs = window.place(axis, size, taps)
        slide = Slide(taps, window.stride[axis], window.dilation[axis] if taps > 1 else 1, before)
        unpadded = taps == 1 if window.same else not any(window.padding[axis::2])
        return replace(slide, before=0) if unpadded else slide.over(size, outputs)

    def over(self, size: Extent, outputs: Extent) -> Slide:
        end = (outputs - 1) * self.stride + self.reach
        return replace(self, stays_inside=self.before == 0 and at_most(end, size))

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def is_single(self) -> bool:
        return self.taps == 1 and self.stays_inside

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("taps", "stride", "dilation", "before")}


@dataclass(frozen=True)
class Geometry:
    x: Plane
    y: Plane
    down: Slide
    across: Slide

    def turned(self) -> Geometry:
        return Geometry(self.x.turned(), self.y.turned(), self.across, self.down)

    def for_speed(self) -> Geometry:
        """The same work in as few and as long rows as can be."""
        x, y = self.x, self.y
        if self.down == self.across == Slide() and x.is_gapless and y.is_gapless:
            return replace(self, x=x.flattened(), y=y.flattened())
        are_columns = all(p.width == 1 and p.height != 1 and p.pitch == p.pixel for p in (x, y))
        return self.turned() if are_columns and self.across.is_single else self

    def for_streaming(self) -> Geometry:
        is_row = self.x.height == self.y.height == 1 and self.down.is_single
        return self.turned() if is_row else self

    def lead(self, pixels_at_once: int) -> int:
        """How far below x its result must start, so as to overwrite only what is finished with."""
        x, y, slide, ahead = self.x, self.y, self.down, 1
        count, y_step, x_step = static((y.height, y.pitch, x.pitch))
        if x.height == y.height == 1:
            slide, ahead = self.across, pixels_at_once
            count, y_step, x_step = static((y.width, y.pixel, x.pixel))
        before, offset = static((slide.before, x.base.offset))
        # When `done` rows or pixels are finished, the `ahead` after them may be under way.
        # Both sides are linear but for a bend, so the gap is widest at a bend or an end.
        bends = [0, before // slide.stride, before // slide.stride + 1, count - ahead, count]
        done = np.clip(bends, 0, count - (ahead != 0))
        written = np.minimum(done + ahead, count) * y_step
        needed = offset + np.maximum(done * slide.stride - before, 0) * x_step
        return int((written - needed).max())

    def fields(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).fields() for name in ("x", "y", "down", "across")}
        return parts | {
            "batches": self.x.batches,
            "inputs": self.x.channels,
            "outputs": self.y.channels,
        }


def row_read(x: Plane, down: Slide) -> tuple[RowRead, ...]:
    if x.base.buffer.area is Area.IMAGE:
        return ()
    height, pitch, before = static((x.height, x.pitch, down.before))
    return (RowRead(1, x.base, height, pitch, down.stride, before, down.reach),)
