"""Runs a program that has open axes on the host, by linking an entry again for each size."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial

from motevm.compiler import Options
from motevm.isa import Array, Dim, State
from motevm.program import Entry, Program
from motevm.program.externs import bound
from motevm.runtime.backend import AxisSizes, Backend, default_sizes
from motevm.runtime.cores import host_family
from motevm.runtime.host import Host, host_image, open_sizes

_CACHED_LINKS = 16

Sizes = tuple[tuple[Dim, int], ...]


def on_host(program: Program, options: Options, limit: int) -> Backend:
    program = bound(program)
    if any(axis.high is None for entry in program.entries for axis in entry.axes):
        return Relinking(program, options, limit)
    return Host(host_image(program, options, {}), limit)


def _linked(
    program: Program, options: Options, family: str, limit: int, entry: int, sizes: Sizes
) -> Host:
    # The other entries are left empty: they may make no sense at any size known so far.
    entries = (
        e if at == entry else Entry(e.name, (), (), ()) for at, e in enumerate(program.entries)
    )
    return Host(host_image(Program(tuple(entries)), options, dict(sizes), family), limit)


class Relinking(Backend):
    def __init__(self, program: Program, options: Options, limit: int) -> None:
        self._link = lru_cache(_CACHED_LINKS)(
            partial(_linked, program, options, host_family(), limit)
        )
        self._sizes = [default_sizes(entry) for entry in program.entries]
        self._saved: dict[State, bytes] = {}  # from the images that ran since the last reset
        self._present: Host | None = None
        self._entry = 0

    def _host(self, entry: int) -> Host:
        if self._present is None or entry != self._entry:
            self.resize(entry, self._sizes[entry])
        assert self._present
        return self._present

    def resize(self, entry: int, sizes: AxisSizes) -> None:
        host = self._link(entry, tuple(open_sizes([sizes]).items()))
        if host is not self._present:
            if self._present:
                self._saved |= {
                    state: bytes(view) for state, view in _states(self._present).items()
                }
            host.reset()
            for state, view in _states(host).items():
                view[:] = self._saved.get(state, view)
        self._present, self._entry, self._sizes[entry] = host, entry, sizes
        host.resize(entry, sizes)

    @property
    def arena_bytes(self) -> int:
        return self._host(self._entry).arena_bytes

    def inputs(self, entry: int) -> list[Array]:
        return self._host(entry).inputs(entry)

    def invoke(self, entry: int) -> None:
        self._host(entry).invoke(entry)

    def outputs(self, entry: int) -> list[Array]:
        return self._host(entry).outputs(entry)

    def reset(self) -> None:
        self._saved.clear()
        if self._present:
            self._present.reset()

    def settled(self) -> Host | None:
        # Another entry would take the state away from it.
        return self._host(0).settled() if len(self._sizes) == 1 else None

    def twin(self) -> Host | None:
        return self._host(self._entry).twin()

    def run_samples(
        self, entry: int, inputs: Sequence[Array], outputs: Sequence[Array], samples: range
    ) -> None:
        self._host(entry).run_samples(entry, inputs, outputs, samples)


def _states(host: Host) -> dict[State, memoryview]:
    offsets = host.image.state_offsets.items()
    return {state: host.state.data[at : at + state.initial.array.nbytes] for state, at in offsets}
