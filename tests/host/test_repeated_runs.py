"""A run with the last run's types and shapes takes a shortcut, which must change nothing."""

import pickle

import numpy as np
import pytest

import motevm
from motevm import Dim, MoteError


def negation(axis):
    b = motevm.Builder()
    b.output("y", -b.input("x", (axis, 2)))
    return b.build()


@pytest.mark.parametrize("axis", [None, Dim(1, 4)], ids=["open", "bounded"])
def test_results_are_named_copies_through_changes_of_shape_and_type(axis):
    random = np.random.default_rng(0)
    plan = [(1, "f4"), (1, "f4"), (3, "f4"), (3, "f8"), (3, "f4"), (1, ">f4"), (1, "f4"), (3, "f4")]
    inputs = [random.integers(-9, 9, (rows, 2)).astype(kind) for rows, kind in plan]
    with motevm.VM(negation(axis)) as vm:
        results = [vm.run(x) for x in inputs]
    for x, result in zip(inputs, pickle.loads(pickle.dumps(results)), strict=True):
        np.testing.assert_equal(result["y"], -x)


def test_a_refused_run_changes_nothing():
    x = np.ones((1, 2), np.float32)
    with motevm.VM(negation(1)) as vm:
        vm.run(x)
        for wrong in ([x[0]], [x, x], []):
            with pytest.raises(MoteError):
                vm.run(*wrong)
        np.testing.assert_equal(vm.outputs()[0], -x)
    with pytest.raises(MoteError, match="closed"):
        vm.run(x)


def test_a_failed_repeat_leaves_no_outputs():
    b = motevm.Builder()
    b.output("y", b.constant([5, 6, 7])[b.input("i", (), "int32")])
    with motevm.VM(b.build()) as vm:
        assert vm.run(np.array(1, np.int32)) == (6,)
        with pytest.raises(MoteError, match="out of range"):
            vm.run(np.array(3, np.int32))
        with pytest.raises(MoteError, match="no outputs"):
            vm.outputs()
