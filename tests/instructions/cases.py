"""Small cases with a known answer, many of which go into one program."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

import motevm
from motevm import Builder, MoteError
from support import TARGETS, assert_same, run_everywhere

EVERYWHERE = ("emulator", *TARGETS)
ON_THIS_MACHINE = tuple(target for target in TARGETS if target == "host")


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


class Feeder(Builder):
    """A builder that makes an input of each array it is fed, so that nothing is folded."""

    def __init__(self):
        super().__init__()
        self.arrays = []

    def feed(self, array, dtype=None, **scale):
        self.arrays.append(array := np.asarray(array, dtype))
        return self.input(f"x{len(self.arrays)}", array.shape, array.dtype, **scale)


@dataclass
class Case:
    build: Callable
    want: np.ndarray


def check(cases, targets=TARGETS):
    b = Feeder()
    for position, case in enumerate(cases):
        b.output(f"y{position}", case.build(b))
    (outputs,) = run_everywhere(b.build(), [b.arrays], targets)
    for got, case in zip(outputs, cases, strict=True):
        assert_same(got, case.want)


def applying(function, *arrays, want=None):
    """`function` on inputs that hold the arrays. By default it also gives the answer, in NumPy."""
    with np.errstate(all="ignore"):
        want = function(*map(np.array, arrays)) if want is None else want
    return Case(lambda b: function(*map(b.feed, arrays)), np.asarray(want))


def check_each(strategy, examples):
    """One program for each example, so that a failure shrinks; then one batch for the devices."""
    batch = []

    @seeded(examples)
    @given(strategy)
    def check_one(case):
        batch.append(case)
        check([case], ON_THIS_MACHINE)

    check_one()
    check(batch[-40:])


def assert_fails(program, inputs, instruction, good=None):
    """The run is refused everywhere by the instruction's name, and a good run may follow."""
    for target in EVERYWHERE:
        with motevm.VM(program, target) as vm:
            before = good and vm.run(*good)
            with pytest.raises(MoteError, match=instruction):
                vm.run(*inputs)
            np.testing.assert_equal(good and vm.run(*good), before)


def counting(shape, dtype=np.int32, start=1):
    """Elements that differ from their neighbours, so that a misplaced one shows."""
    return (np.arange(start, start + np.prod(shape, dtype=int)) % 251).astype(dtype).reshape(shape)
