"""Runs a program as it stands, in NumPy: no passes, no image and no compiled code."""

from __future__ import annotations

from motevm.compiler import Options
from motevm.isa import Machine
from motevm.program import Program
from motevm.program.externs import bound, require_meanings
from motevm.runtime.backend import BufferedBackend
from motevm.runtime.host import host_image, open_sizes


class Emulator(BufferedBackend):
    def __init__(self, program: Program, options: Options, limit: int) -> None:
        super().__init__(bound(program))
        require_meanings(program)
        self.machine = Machine(limit)
        self._options = options

    @property
    def arena_bytes(self) -> int:
        """What the same program takes on the host."""
        return host_image(self.program, self._options, open_sizes(self.sizes)).arena_bytes

    def invoke(self, entry: int) -> None:
        machine = self.machine
        machine.steps, machine.axes = 0, self.sizes[entry]
        machine.values.clear()
        self.results = machine.run(self.program.entries[entry].body, self.inputs(entry))

    def reset(self) -> None:
        self.machine.states.clear()
