"""Input axes whose size is chosen for each run."""

import numpy as np
import pytest

import motevm
from instructions.cases import EVERYWHERE, ON_THIS_MACHINE, assert_fails, counting
from motevm import Builder, Dim, MoteError
from motevm.program.shapes import for_device, with_shapes
from support import TARGETS, assert_same, run_all, run_everywhere


def network(frames, dtype):
    rng, b = np.random.default_rng(0), Builder()
    scale = {"scale": 0.05, "zero_point": -3} if dtype == "int8" else {}
    y = b.input("x", (1, frames, 5, 2), dtype, **scale)
    for shape, stride in [((4, 3, 3, 2), (2, 1)), ((4, 3, 1, 1), 1)]:
        weights = b.constant(rng.integers(-99, 99, shape), "int8", scale=0.004)
        y = b.conv(y, weights, stride=stride, padding="same", **scale)
    b.output("features", y := b.pool("average", y, 2, padding="same"))
    b.output("scores", b.softmax(b.reduce("mean", y, (1, 2))))
    return b.build()


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize(
    ("axis", "targets"), [(Dim(1, 12), TARGETS), (None, ON_THIS_MACHINE)], ids=["bounded", "open"]
)
def test_one_program_runs_every_size_as_a_fixed_one_would(dtype, axis, targets):
    rng = np.random.default_rng(1)
    runs = [[rng.integers(-99, 99, (1, n, 5, 2)).astype(dtype)] for n in (12, 1, 7, 2, 3, 12, 8)]
    for (x,), outputs in zip(
        runs, run_everywhere(network(axis, dtype), runs, targets), strict=True
    ):
        (fixed,) = run_all(network(x.shape[1], dtype), [[x]], "emulator")
        for got, want in zip(outputs, fixed, strict=True):
            assert_same(got, want)


def test_sizes_take_part_in_arithmetic():
    b = Builder()
    x = b.input("x", (Dim(2, 9), 2), "int32")
    n = x.shape[0]
    b.output("halves", b.concat([x[n // 2 :], x[: n // 2]]).reshape(-1))
    b.output("last", x[n - 1] * n)
    runs = [[counting((n, 2))] for n in (9, 2, 5)]
    for (x,), outputs in zip(runs, run_everywhere(b.build(), runs), strict=True):
        np.testing.assert_equal(outputs, (np.roll(x, -(len(x) // 2), 0).ravel(), x[-1] * len(x)))


def sum_of(first, second):
    b = Builder()
    b.output("y", b.input("a", (first,)) + b.input("b", (second,)))
    return b.build()


@pytest.mark.parametrize("target", EVERYWHERE)
def test_sizes_outside_the_bounds_are_refused(target):
    axis = Dim(2, 4)
    with motevm.VM(sum_of(axis, axis), target) as vm:
        for size in (1, 5):
            with pytest.raises(MoteError, match=r"must have shape \[2\.\.4\]"):
                vm.run(np.ones(size), np.ones(size))
        with pytest.raises(MoteError, match=r"size 3 on axis 'a\.0', which is already 2"):
            vm.run(np.ones(2), np.ones(3))


def test_two_axes_that_must_agree_are_compared_when_they_meet():
    two, three = np.ones(2), np.ones(3)
    assert_fails(sum_of(Dim(1, 4), Dim(1, 4)), (two, three), "Arithmetic", good=(three, three))


def test_an_index_is_checked_against_the_size_of_this_run():
    b = Builder()
    b.output("y", b.input("x", (Dim(1, 8),))[3])
    assert_fails(b.build(), [np.ones(3)], "SubTensor", good=[np.ones(4)])


def test_a_device_takes_an_open_batch_as_one_and_asks_about_other_axes():
    assert for_device(sum_of(None, 1)).outputs[0].shape == (1,)
    with pytest.raises(MoteError, match=r"--shape x=1,1\.\.200,5,2"):
        for_device(network(None, "int8"))
    bounded = for_device(with_shapes(network(None, "int8"), [(1, Dim(1, 12), 5, 2)]))
    assert bounded.inputs[0].shape[1].high == 12
