"""Removes copies by giving both ends the same bytes, as a register allocator coalesces moves.

This one rule makes SetSubTensor work in place, lets layers write straight into a concatenation,
and keeps loop variables and state where they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from motevm.compiler.memory.liveness import Liveness
from motevm.compiler.steps import Area, Buffer, Move, Ref, Step
from motevm.isa.extents import largest

Home = tuple[Buffer, int]  # the buffer that holds another, and the offset in it
Masks = dict[tuple[int, int], int]  # for a range of bytes, a set of steps


@dataclass(eq=False)
class _Group:
    root: Buffer
    members: dict[Buffer, int]
    busy: Masks
    written: Masks
    has_port: bool
    alignment: int
    moves: list[int] = field(default_factory=list)


def coalesce(
    steps: Sequence[Step], life: Liveness, nest: bool
) -> tuple[list[Step], dict[Buffer, Home]]:
    """The steps, with no records where a copy went, and each buffer's home.

    With `nest`, a buffer may lie inside a larger one.
    """
    coalescer = _Coalescer(steps, life)
    for index in sorted(coalescer.moves, key=_loop_depths(steps).__getitem__, reverse=True):
        coalescer.try_removing(index, nest)
    homes = {b: (group.root, group.members[b]) for b, group in coalescer.groups.items()}
    kept = [
        replace(s, records=[]) if coalescer.removed >> i & 1 else s for i, s in enumerate(steps)
    ]
    return kept, homes


def _loop_depths(steps: Sequence[Step]) -> list[int]:
    depths, tops = [0] * len(steps), {step.label: index for index, step in enumerate(steps)}
    for index, step in enumerate(steps):
        if step.target:
            for inside in range(tops[step.target], index):
                depths[inside] += 1
    return depths


class _Coalescer:
    def __init__(self, steps: Sequence[Step], life: Liveness) -> None:
        self.removed = 0
        self.moves: dict[int, Move] = {
            index: step.move
            for index, step in enumerate(steps)
            if step.move and step.move.source.buffer.area is not Area.IMAGE
        }
        self.groups = {
            b: _Group(
                b,
                {b: 0},
                {(0, b.size): life.busy[b]},
                {(0, b.size): life.written[b]},
                b.is_port,
                b.alignment,
            )
            for b in dict.fromkeys(b for step in steps for b in step.buffers)
        }
        for index, step in enumerate(steps):
            if move := step.move:  # it writes only its own range
                group, start = self.groups[move.to.buffer], largest(move.to.offset)
                group.written[0, group.root.size] &= ~(1 << index)
                _add(group.written, {(start, start + move.size): 1 << index}, 0)
        for index, move in self.moves.items():
            for end in (move.to, move.source):
                self.groups[end.buffer].moves.append(index)

    def _locate(self, ref: Ref) -> tuple[_Group, int]:
        group = self.groups[ref.buffer]
        return group, group.members[ref.buffer] + largest(ref.offset)

    def try_removing(self, index: int, nest: bool) -> None:
        ends = [self._locate(end) for end in (self.moves[index].to, self.moves[index].source)]
        ends.sort(
            key=lambda end: (end[0].root.area is Area.STATE, end[0].root.size, len(end[0].members))
        )
        (inner, inner_at), (outer, outer_at) = ends
        shift = outer_at - inner_at
        if inner is outer or not _can_hold(outer, inner, shift, nest):
            return
        idle = self.removed
        for other in min(inner.moves, outer.moves, key=len):
            places = dict(
                self._locate(end) for end in (self.moves[other].to, self.moves[other].source)
            )
            if places.keys() == {inner, outer} and places[outer] - places[inner] == shift:
                idle |= 1 << other
        if _clash(inner.written, outer.busy, shift, idle) or _clash(
            outer.written, inner.busy, -shift, idle
        ):
            return
        if _clash(inner.written, outer.written, shift, idle):
            return
        self.removed = idle
        _add(outer.busy, inner.busy, shift)
        _add(outer.written, inner.written, shift)
        outer.moves += inner.moves
        outer.has_port |= inner.has_port
        outer.alignment = max(outer.alignment, inner.alignment)
        for member, offset in inner.members.items():
            outer.members[member], self.groups[member] = offset + shift, outer


def _can_hold(outer: _Group, inner: _Group, shift: int, nest: bool) -> bool:
    room = outer.root.size - inner.root.size
    # The caller writes and reads ports between runs, when the state must keep its value.
    in_state = outer.root.area is Area.STATE
    return (
        0 <= shift <= room
        and shift % inner.alignment == 0
        and (nest or in_state or room == 0)
        and inner.root.area is Area.SCRATCH
        and not (in_state and inner.has_port)
    )


def _clash(writes: Masks, others: Masks, shift: int, idle: int) -> bool:
    return any(
        first + shift < other_end and other_first < end + shift and steps & other_steps & ~idle
        for (first, end), steps in writes.items()
        for (other_first, other_end), other_steps in others.items()
    )


def _add(masks: Masks, more: Masks, shift: int) -> None:
    for (first, end), steps in more.items():
        key = (first + shift, end + shift)
        masks[key] = masks.get(key, 0) | steps
