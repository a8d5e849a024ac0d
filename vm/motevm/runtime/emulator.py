"""Runs a program as it stands, in NumPy: no passes, no image and no compiled code."""

from __future__ import annotations

from collections.abc import Callable

from motevm.isa import Machine
from motevm.program import Program
from motevm.runtime.backend import BufferedBackend


class Emulator(BufferedBackend):
    def __init__(self, program: Program, limit: int, measure: Callable[[], int]) -> None:
        super().__init__(program)
        self.machine = Machine(limit)
        self._measure = measure

    @property
    def arena_bytes(self) -> int:
        return self._measure()

    def invoke(self, entry: int) -> None:
        machine = self.machine
        machine.steps, machine.axes = 0, self.sizes[entry]
        machine.values.clear()
        self.results = machine.run(self.program.entries[entry].body, self.inputs(entry))

    def reset(self) -> None:
        self.machine.states.clear()
