"""The planner's shortcuts for very large models give plans that are as right as any."""

from random import Random

import numpy as np
import pytest

from formats import growing
from motevm.compiler import link
from motevm.compiler.memory import coalescing, ordering, placement
from motevm.compiler.memory.spans import Spans
from motevm.formats import masm
from random_programs import random_program
from support import run_everywhere


def test_spans_are_sets():
    random = Random(0)
    for _ in range(300):
        spans, sets = (Spans(), Spans()), (set(), set())
        for _ in range(random.randrange(12)):
            side, start = random.randrange(2), random.randrange(30)
            spans[side].add(start, end := start + random.randint(1, 5))
            sets[side].update(range(start, end))
        assert list(spans[0].shared_with(spans[1])) == sorted(sets[0] & sets[1])
        spans[0].absorb(spans[1])
        assert [step for span in spans[0] for step in range(*span)] == sorted(sets[0] | sets[1])


def test_blocks_placed_in_order_of_time_never_collide():
    random = Random(0)
    firsts = (random.randrange(100) for _ in range(300))
    blocks = [
        placement.Block(8 * random.randint(1, 9), at, at + random.randrange(20)) for at in firsts
    ]
    offsets, height = placement._in_order_of_time(blocks)
    users = np.zeros((120, height), int)
    for block, offset in zip(blocks, offsets, strict=True):
        users[block.first : block.last + 1, offset : offset + block.size] += 1
    assert users.sum() == sum(block.size * (block.last + 1 - block.first) for block in blocks)
    assert users.max() == 1
    assert height < 1.3 * users.sum(1).max()


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_programs_run_the_same_with_every_shortcut_taken(monkeypatch, optimize):
    monkeypatch.setattr(coalescing, "_MOST_EFFORT", 2)
    monkeypatch.setattr(ordering, "_LONGEST_SEARCH", 4)
    monkeypatch.setattr(placement, "_MOST_CROWDING", 0)
    for seed in range(20):
        run_everywhere(*random_program(seed), ["host"], optimize=optimize)


def test_dead_variables_go_from_the_deepest_loops():
    program = masm.loads(growing.nested_loops(0))
    image = link(program, "portable")
    loops = [i for i in image.program.walk() if i.kind == "While"]
    assert [len(loop.outputs) for loop in loops] == [2] * 32
    assert run_everywhere(program, [[np.zeros(4)]], ["host"])[0][0].tolist() == [1] * 4
