"""At which steps each buffer holds a value that is still needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from motevm.compiler.memory.spans import Spans
from motevm.compiler.steps import Area, Buffer, Label, Step


def straight_runs(steps: Sequence[Step]) -> Iterator[range]:
    """Cuts the steps into runs, each a control step alone or a stretch with none."""
    cuts = {0, len(steps)}
    for index, step in enumerate(steps):
        if step.is_control:
            cuts |= {index, index + 1}
    return (range(first, end) for first, end in pairwise(sorted(cuts)))


class Liveness:
    """A buffer is `busy` at the steps that read it or leave it needed.

    Between runs, a set of buffers is a bit mask, so that only what changes costs time.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.busy: dict[Buffer, Spans] = defaultdict(Spans)
        self._steps = steps
        self._begun: list[list[Buffer]] = []
        self._writes: dict[Buffer, list[int]] = {}
        for index, step in enumerate(steps):
            begun = [b for b in step.writes if b not in self._writes and b.area is Area.SCRATCH]
            self._begun.append([*begun, step.replaces] if step.replaces else begun)
            for buffer in step.buffers:
                self._writes.setdefault(buffer, [])
            for buffer in step.writes:
                self._writes[buffer].append(index)
        self._runs = list(straight_runs(steps))
        self._effects = list(map(self._effect, self._runs))
        lasting = [buffer for buffer in self._writes if buffer.area is Area.STATE]
        self._crossing = list(dict.fromkeys(chain(lasting, *(reads for reads, _ in self._effects))))
        self._bits = {buffer: bit for bit, buffer in enumerate(self._crossing)}
        self._lasting = self._mask(lasting)
        self._at_labels: dict[Label, int] = {}  # what is needed there, as far as is known yet
        self._settle()
        self._mark()

    def lifetimes(self) -> dict[Buffer, tuple[int, int]]:
        """The first and last step of each scratch buffer."""
        moments = (
            (buffer, self.busy[buffer].ends() + writes)
            for buffer, writes in self._writes.items()
            if buffer.area is Area.SCRATCH
        )
        return {buffer: (min(steps), max(steps)) for buffer, steps in moments}

    def _effect(self, run: range) -> tuple[set[Buffer], set[Buffer]]:
        """The buffers that a run needs from before it, and those whose life it begins."""
        reads, begun = set[Buffer](), set[Buffer]()
        for index in run:
            reads.update(buffer for buffer in self._steps[index].reads if buffer not in begun)
            begun.update(self._begun[index])
        return reads, begun

    def _mask(self, buffers: Iterable[Buffer]) -> int:
        return sum(1 << self._bits[buffer] for buffer in buffers if buffer in self._bits)

    def _members(self, mask: int) -> Iterator[Buffer]:
        while mask:
            yield self._crossing[bit := mask.bit_length() - 1]
            mask ^= 1 << bit

    def _backward(self) -> Iterator[tuple[range, int, int]]:
        """Each run, from the last, with what is needed before and after it."""
        before = self._lasting
        for run, (reads, begun) in zip(self._runs[::-1], self._effects[::-1], strict=True):
            last = self._steps[run[-1]]
            after = before if last.falls_through or not last.target else 0
            after |= self._at_labels.get(last.target, 0) if last.target else 0
            before = after & ~self._mask(begun) | self._mask(reads)
            yield run, before, after

    def _settle(self) -> None:
        changed = True
        while changed:
            changed = False
            for run, before, _ in self._backward():
                if (label := self._steps[run.start].label) and before != self._at_labels.get(label):
                    self._at_labels[label], changed = before, True

    def _mark(self) -> None:
        """`until` has the end of each stretch whose start is still to come."""
        until: dict[Buffer, int] = {}
        later = 0
        for run, before, after in self._backward():
            for buffer in self._members(later & ~after):
                self.busy[buffer].add(run.stop, until.pop(buffer))
            until.update(dict.fromkeys(self._members(after & ~later), run.stop))
            for index in reversed(run):
                for buffer in self._begun[index]:
                    if buffer in until:
                        self.busy[buffer].add(index, until.pop(buffer))
                for buffer in self._steps[index].reads:
                    until.setdefault(buffer, index + 1)
            later = before
        for buffer, end in until.items():
            self.busy[buffer].add(0, end)
