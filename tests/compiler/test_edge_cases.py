"""Large, extreme and degenerate programs, against NumPy."""

import numpy as np
import pytest

import motevm
from compiler.networks import Network, linked
from motevm import isa
from support import assert_same, run_everywhere

TABLE = np.arange(100, 110, dtype=np.int32)


@pytest.mark.parametrize(
    ("dtype", "t", "u", "index"),
    [
        ("int64", 1_700_000_000_003, 0, lambda t, u: t % 10),
        ("int64", 1_700_000_000_003, 1_700_000_000_000, lambda t, u: t - u),
        ("int64", 1_700_000_000_003, 0, lambda t, u: t - 1_700_000_000_001),
        ("int64", 5 * 2**32, 0, lambda t, u: t // 2**32),
        ("int64", 2**32 + 4, 0, lambda t, u: t.astype("int32")),
        ("int32", 77, 0, lambda t, u: (t * 1103515245 + 12345) % 10),
        ("int32", 2**20, 0, lambda t, u: t * 1000003 % 1000003 % 10),
        ("int32", 2, 1, lambda t, u: 3 * t + u),
    ],
)
def test_an_index_is_the_value_that_its_arithmetic_really_gives(dtype, t, u, index):
    b = motevm.Builder()
    b.output("y", b.constant(TABLE)[index(b.input("t", (), dtype), b.input("u", (), dtype))])
    ((y,),) = run_everywhere(b.build(), [(t, u)])
    assert y == TABLE[index(np.array([t], dtype), np.array([u], dtype))][0]


def test_a_long_chain_of_index_arithmetic_links():
    b = motevm.Builder()
    i = b.binary("max", b.binary("min", b.input("i", (), "int32"), 1000), 0)
    for _ in range(400):
        i = (i + 3) // 2
    b.output("y", b.constant(TABLE)[i])
    assert run_everywhere(b.build(), [[900]], ["host"]) == [(103,)]


def test_a_branch_that_a_size_rules_out_is_not_linked():
    b = motevm.Builder()
    x = b.input("x", (None,), "int32")
    b.output("y", b.if_(x.shape[0] > 3, lambda: x[3], lambda: x[0]))
    assert run_everywhere(b.build(), [[TABLE[:2]], [TABLE]], ["host"]) == [(100,), (103,)]


@pytest.mark.parametrize("padding", ["valid", (0, 0, 0, 1)])
@pytest.mark.parametrize(("dtype", "value"), [("int16", 30000), ("float32", 0.7), ("uint8", 255)])
def test_a_large_average_keeps_its_value(dtype, value, padding):
    b = motevm.Builder()
    b.output(
        "y", b.pool("average", b.input("x", (1, 300, 300, 1), dtype), (300, 300), padding=padding)
    )
    ((y,),) = run_everywhere(b.build(), [[np.full((1, 300, 300, 1), value, dtype)]])
    assert_same(y, np.full_like(y, value))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
@pytest.mark.parametrize("function", ["max", "average"])
def test_every_global_pool_ends_a_streamed_chain(function, dtype):
    net = Network(1, 48, 48, 1)
    wide = net.dense(net.x, 32, 3).astype(dtype)
    program = net.build(net.b.pool(function, wide, (48, 48)))
    assert linked(program, optimize="ram").arena_bytes < 48 * 48 * 32 / 6
    run_everywhere(program, net.runs, optimize="ram")


def test_a_depthwise_sum_wraps_in_32_bits():
    b = motevm.Builder()
    x, weights = b.input("x", (1, 1, 1, 4), "int8"), b.constant(np.full((4, 1, 1, 1), 100, np.int8))
    bias = b.constant(np.full(4, 2**31 - 1, np.int32))
    b.output("y", b.emit(isa.Conv(x.tensor, weights.tensor, bias.tensor, dtype=isa.INT32)))
    ((y,),) = run_everywhere(b.build(), [[np.ones((1, 1, 1, 4), np.int8)]])
    assert (y == -(2**31) + 99).all()


def test_many_rows_of_nothing():
    b = motevm.Builder()
    b.output("y", b.softmax(b.input("x", (5000, 0))))
    ((y,),) = run_everywhere(b.build(), [[np.zeros((5000, 0), np.float32)]])
    assert y.shape == (5000, 0)


def test_entries_with_open_axes_are_linked_apart_and_share_state():
    b = motevm.Builder()
    total = b.state("total", 0)
    total.write(total.read() + b.reduce("sum", b.input("x", (None,), "int32"), axis=0))
    b.output("total", total.read())
    b.entry("fourth")
    b.output("y", b.input("w", (None,), "int32")[3] + total.read())
    with motevm.VM(b.build()) as vm:
        assert vm.run(TABLE[:1]) == (100,)
        with pytest.raises(motevm.MoteError, match="out of range"):
            vm.run(TABLE[:2], entry="fourth")
        assert vm.run(TABLE[:2]) == (301,)
        assert vm.run(TABLE, entry="fourth") == (404,)
        vm.reset()
        assert vm.run(TABLE[:1]) == (100,)


def test_the_outputs_buffers_can_be_the_next_inputs():
    b = motevm.Builder()
    first, second = b.input("first", (2,), "int32"), b.input("second", (2,), "int32")
    b.output("a", second)
    b.output("b", first)
    with motevm.VM(b.build()) as vm:
        vm.run(TABLE[:2], TABLE[2:4])
        np.testing.assert_array_equal(vm.run(*vm.outputs()), [TABLE[:2], TABLE[2:4]])
