"""If, While, state, entry points and the limit on a run."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest

import motevm
from instructions.cases import EVERYWHERE, ON_THIS_MACHINE, assert_fails, counting
from motevm import Builder, Dim, MoteError
from support import ROOT, run_all, run_everywhere

everywhere = pytest.mark.parametrize("target", EVERYWHERE)


def test_only_the_chosen_branch_runs():
    b = Builder()
    x, i = b.input("x", (3,), "int32"), b.input("i", (), "int32")
    misses = b.state("misses", 0)

    def miss():
        misses.write(misses.read() + 1)
        return -1, x

    found, row = b.if_((i >= 0) & (i < 3), lambda: (x[i], x[::-1]), miss)
    for name, value in {"found": found, "row": row, "misses": misses.read()}.items():
        b.output(name, value)
    results = run_everywhere(b.build(), [([5, 6, 7], i) for i in (9, 2, -8)])
    np.testing.assert_equal(results, [(-1, [5, 6, 7], 1), (7, [7, 6, 5], 1), (-1, [5, 6, 7], 2)])


def test_loop_values_change_all_at_once():
    b = Builder()
    n = b.input("n", (), "int32")
    _, a, _ = b.while_(lambda i, *_: i < n, lambda i, a, c: (i + 1, c, a + c), 0, 0, 1)
    _, first, second = b.while_(lambda i, *_: i < n, lambda i, x, y: (i + 1, y, x), 0, n, -n)
    for name, value in {"fibonacci": a, "first": first, "second": second}.items():
        b.output(name, value)
    results = run_everywhere(b.build(), [[0], [1], [10]])
    np.testing.assert_equal(results, [(0, 0, 0), (1, -1, 1), (55, 10, -10)])


def test_nested_loops_write_rows_and_leave_their_first_value_alone():
    b = Builder()
    x = b.input("x", (Dim(1, 6), 3), "int32")

    def prefix_sum(i, sums):
        _, sums[i] = b.while_(lambda j, _: j <= i, lambda j, row: (j + 1, row + x[j]), 0, [0] * 3)
        return i + 1, sums

    b.output("sums", b.while_(lambda i, _: i < x.shape[0], prefix_sum, 0, x)[1])
    b.output("x", x)
    runs = [[counting((rows, 3))] for rows in (6, 1, 4)]
    np.testing.assert_equal(run_everywhere(b.build(), runs), [(x.cumsum(0), x) for (x,) in runs])


def test_an_error_inside_a_loop_names_its_instruction():
    b = Builder()
    x, n = b.input("x", (3,)), b.input("n", (), "int32")
    b.output("y", b.while_(lambda i, _: i < n, lambda i, y: (i + 1, y + x[i]), 0, 0.0)[1])
    assert_fails(b.build(), (np.ones(3), 4), "SubTensor", good=(np.ones(3), 3))


def test_a_read_keeps_its_value_when_the_state_is_written():
    b = Builder()
    first, second = b.state("first", [1, 2, 3]), b.state("second", [7, 8, 9])
    a, c = first.read(), second.read()
    first.write(c)
    second.write(a)
    second[1:] = second[:-1]
    b.output("before", a)
    b.output("after", second.read())
    results = run_everywhere(b.build(), [[], [], []])
    want = [([1, 2, 3], [1, 1, 2]), ([7, 8, 9], [7, 7, 8]), ([1, 1, 2], [1, 1, 1])]
    np.testing.assert_equal(results, want)


def accumulator():
    b = Builder()
    total, weights = b.state("total", np.int32([10, 20])), b.constant(np.int32([2, 3]))
    b.entry("add")
    total.write(total.read() + b.input("x", (2,), "int32") * weights)
    b.entry("read")
    b.output("total", total.read())
    b.entry("scale")
    b.output("y", total.read() * weights * b.input("factor", (), "int32"))
    return b.build()


@everywhere
def test_entries_share_state_and_reset_restores_it(target):
    with motevm.VM(accumulator(), target) as vm:
        assert vm.run([1, 1]) == ()
        vm.run(x=[0, 2], entry="add")
        assert vm.run(-1, entry="scale")["y"].tolist() == [-24, -87]
        assert vm.run(entry="read")["total"].tolist() == [12, 29]
        vm.reset()
        assert vm.run(entry="read")["total"].tolist() == [10, 20]
        with pytest.raises(MoteError, match="no entry point named 'main'; there are 'add'"):
            vm.run(entry="main")


@everywhere
def test_two_vms_are_independent(target):
    program = accumulator()
    with motevm.VM(program, target) as first, motevm.VM(program, target) as second:
        first.run([1, 1])
        assert [vm.run(entry="read")[0].tolist() for vm in (first, second)] == [[12, 23], [10, 20]]


def counter():
    b = Builder()
    n = b.input("n", (), "int32")
    b.output("i", b.while_(lambda i: i != n, lambda i: i + 1, 0))
    return b.build()


@everywhere
def test_the_limit_stops_a_runaway_loop_and_counts_each_run_afresh(target):
    with motevm.VM(counter(), target, instruction_limit=1000) as vm:
        with pytest.raises(MoteError, match="limit"):
            vm.run(-1)
        assert [vm.run(100)[0] for _ in range(8)] == [100] * 8
    assert run_all(counter(), [[2000]], target, instruction_limit=0)[0][0] == 2000


@pytest.mark.parametrize("target", ["emulator", *ON_THIS_MACHINE])
def test_the_limit_is_on_by_default_even_for_a_loop_that_does_nothing(target):
    b = Builder()
    b.output("y", b.while_(lambda flag: flag, lambda flag: flag, b.input("flag", (), "bool")))
    with pytest.raises(MoteError, match="limit"):
        run_all(b.build(), [[True]], target)


def test_a_process_pool_spreads_a_data_set():
    program = motevm.load(ROOT / "tests" / "recipes" / "collatz.masm")
    work = partial(run_all, program, target=(*ON_THIS_MACHINE, "emulator")[0])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        shares = list(pool.map(work, [[[6], [27]], [[7]]]))
    assert [[outputs["steps"] for outputs in share] for share in shares] == [[8, 111], [16]]
