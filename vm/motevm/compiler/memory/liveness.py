"""At which steps each buffer holds a value that is still needed. Sets of steps are bit masks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from motevm.compiler.steps import Area, Buffer, Step


def span(first: int, last: int) -> int:
    return (2 << last) - (1 << first) if first <= last else 0


def hull(mask: int) -> tuple[int, int]:
    return (mask & -mask).bit_length() - 1, mask.bit_length() - 1


def straight_runs(steps: Sequence[Step]) -> Iterator[range]:
    """Cuts the steps into runs, each a control step alone or a stretch with none."""
    cuts = {0, len(steps)}
    for index, step in enumerate(steps):
        if step.is_control:
            cuts |= {index, index + 1}
    return (range(first, end) for first, end in pairwise(sorted(cuts)))


class Liveness:
    """A buffer is `busy` at the steps that read it or leave it needed."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.busy: dict[Buffer, int] = defaultdict(int)
        self.written: dict[Buffer, int] = defaultdict(int)
        self._steps = steps
        self._begun: list[list[Buffer]] = []
        seen: set[Buffer] = set()
        for index, step in enumerate(steps):
            begun = [b for b in step.writes if b not in seen and b.area is Area.SCRATCH]
            self._begun.append([*begun, step.replaces] if step.replaces else begun)
            seen.update(step.buffers)
            for buffer in step.writes:
                self.written[buffer] |= 1 << index
        lasting = {buffer for buffer in seen if buffer.area is Area.STATE}
        runs = list(straight_runs(steps))
        for run, needed in zip(runs, self._needed_after(runs, lasting), strict=True):
            self._mark(run, needed)

    def lifetimes(self) -> dict[Buffer, tuple[int, int]]:
        """The first and last step of each scratch buffer."""
        buffers = dict.fromkeys(b for step in self._steps for b in step.buffers)
        return {b: hull(self.busy[b] | self.written[b]) for b in buffers if b.area is Area.SCRATCH}

    def _needed_after(self, runs: list[range], lasting: set[Buffer]) -> list[set[Buffer]]:
        labelled = {self._steps[run.start].label: at for at, run in enumerate(runs)}
        before: list[set[Buffer]] = [set() for _ in runs] + [lasting]
        after = before[:-1]
        changed = True
        while changed:
            changed = False
            for at, run in reversed(list(enumerate(runs))):
                last = self._steps[run[-1]]
                needed = set(before[labelled[last.target]]) if last.target else set()
                if last.falls_through or not last.target:
                    needed |= before[at + 1]
                after[at] = set(needed)
                for index in reversed(run):
                    needed.difference_update(self._begun[index])
                    needed.update(self._steps[index].reads)
                if needed != before[at]:
                    before[at], changed = needed, True
        return after

    def _mark(self, run: range, needed: set[Buffer]) -> None:
        until = dict.fromkeys(needed, run[-1])
        for index in reversed(run):
            for buffer in self._begun[index]:
                if buffer in until:
                    self.busy[buffer] |= span(index, until.pop(buffer))
            for buffer in self._steps[index].reads:
                until.setdefault(buffer, index)
        for buffer, last in until.items():
            self.busy[buffer] |= span(run.start, last)
