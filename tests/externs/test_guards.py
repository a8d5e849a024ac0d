"""Built-in operators check what an image tells them."""

from dataclasses import replace

import numpy as np
import pytest

import motevm
from externs.seeds import seed_programs
from motevm.externs import BUILT_IN
from motevm.isa.custom import find_operator
from motevm.program.externs import externs_of


@pytest.fixture(scope="module")
def seeds():
    """(operator, its true plan, a program that calls it, that program's inputs)"""
    found = []
    for program, runs in seed_programs():
        (op,) = externs_of(program).values()
        operator = find_operator(op.name)
        found.append((operator, operator.plan(op.node()), program, runs))
    return found


def run_with(monkeypatch, operator, plan, program, runs):
    monkeypatch.setattr(operator, "plan", lambda node: plan)
    with motevm.VM(program, target="host") as vm:
        for inputs in runs:
            vm.run(*inputs)


def test_the_seeds_call_every_built_in(seeds):
    assert {operator for operator, *_ in seeds} == set(BUILT_IN)


@pytest.mark.parametrize("block", ["options", "state_bytes", "scratch_bytes"])
def test_a_block_that_is_too_short_is_an_error(monkeypatch, seeds, block):
    for operator, plan, *rest in seeds:
        if whole := getattr(plan, block):
            short = replace(plan, **{block: whole[:-1] if block == "options" else whole - 1})
            with pytest.raises(motevm.MoteError, match="Extern"):
                run_with(monkeypatch, operator, short, *rest)


def test_wrong_options_give_a_result_or_an_error(monkeypatch, seeds):
    """Under `make sanitize`, this also shows that they reach no memory but their own."""
    refused = set()
    for operator, plan, *rest in seeds:
        for word in range(min(len(plan.options) // 4, 8)):
            for wrong in (0, 2**32 - 1):
                words = np.frombuffer(plan.options, np.uint32).copy()
                words[word] = wrong
                try:
                    run_with(monkeypatch, operator, replace(plan, options=words.tobytes()), *rest)
                except motevm.MoteError:
                    refused.add(operator.name)
    assert {"SignalRfft", "SignalEnergy", "SignalFramer", "TFLite_Detection_PostProcess"} < refused
