"""What a VM needs from the place where its program runs."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from motevm.isa import Array, Dim
from motevm.isa.extents import Shape, static
from motevm.program import Entry, Program

AxisSizes = dict[Dim, int]


class Backend(ABC):
    @property
    @abstractmethod
    def arena_bytes(self) -> int: ...

    @abstractmethod
    def resize(self, entry: int, sizes: AxisSizes) -> None:
        """Choose the sizes of an entry's axes for the runs to come."""

    @abstractmethod
    def inputs(self, entry: int) -> list[Array]:
        """The buffers that the next `invoke` reads."""

    @abstractmethod
    def invoke(self, entry: int) -> None: ...

    @abstractmethod
    def outputs(self, entry: int) -> list[Array]:
        """The buffers that the last `invoke` wrote."""

    @abstractmethod
    def reset(self) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Release whatever is more than memory."""


class BufferedBackend(Backend):
    """A backend whose inputs and outputs wait in arrays of their own."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sizes = [default_sizes(entry) for entry in program.entries]
        self.waiting: dict[int, list[Array]] = {}
        self.results: list[Array] = []

    def resize(self, entry: int, sizes: AxisSizes) -> None:
        if sizes != self.sizes[entry]:
            self.sizes[entry] = sizes
            self.waiting.pop(entry, None)

    def inputs(self, entry: int) -> list[Array]:
        if entry not in self.waiting:
            self.waiting[entry] = [
                np.zeros(sized(port.shape, self.sizes[entry]), port.dtype)
                for port in self.program.entries[entry].inputs
            ]
        return self.waiting[entry]

    def outputs(self, entry: int) -> list[Array]:
        return self.results


def default_sizes(entry: Entry) -> AxisSizes:
    return {axis: axis.low if axis.high is None else axis.high for axis in entry.axes}


def sized(shape: Shape, sizes: AxisSizes) -> tuple[int, ...]:
    return static(sizes[extent] if isinstance(extent, Dim) else extent for extent in shape)
