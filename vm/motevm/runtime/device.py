"""Runs a program on a microcontroller, under QEMU."""

from __future__ import annotations

from motevm.compiler import Options
from motevm.device import Device
from motevm.device.session import Session
from motevm.errors import require
from motevm.program import Program
from motevm.program.shapes import for_device
from motevm.runtime.backend import AxisSizes, BufferedBackend


class OnDevice(BufferedBackend):
    def __init__(self, device: Device, program: Program, options: Options, limit: int) -> None:
        super().__init__(for_device(program))
        self._limit = limit
        self._session = Session(device, device.link(self.program, options))

    @property
    def arena_bytes(self) -> int:
        return self._session.image.arena_bytes

    def resize(self, entry: int, sizes: AxisSizes) -> None:
        for axis, size in sizes.items():
            require(
                axis.high is not None or size == max(axis.low, 1),
                f"axis '{axis.name}' has size {size}, but on a device an open batch axis is 1;"
                " load the model with shapes= to choose another size or a range",
            )
        super().resize(entry, sizes)

    def invoke(self, entry: int) -> None:
        self.results = self._session.run(entry, self.inputs(entry), self._limit)

    def reset(self) -> None:
        self._session.reset()

    def close(self) -> None:
        self._session.close()
