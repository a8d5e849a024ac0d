"""Reshape, Dimshuffle, BroadCast, Concat and ShapeOf, against NumPy."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from instructions.cases import Case, applying, check_each, counting
from motevm import Builder, Dim, isa
from support import run_everywhere

DTYPES = st.sampled_from(["?", "i1", "i2", "i4", "i8", "f2", "f4", "c8", "S5"])


def tensors(min_dims=0, max_dims=6):
    shapes = [
        arrays.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=1, max_side=4),
        arrays.array_shapes(min_dims=min_dims, max_dims=3, min_side=0, max_side=9),
    ]
    return st.builds(counting, st.one_of(shapes), DTYPES)


@st.composite
def shuffles(draw):
    x = draw(tensors(min_dims=1))
    first, second = (draw(st.permutations(range(x.ndim))) for _ in range(2))
    return applying(lambda v: v.transpose(first).reshape(x.shape).transpose(second), x)


@st.composite
def broadcasts(draw):
    x = draw(tensors(max_dims=4))
    leading = draw(st.lists(st.integers(1, 3), max_size=2))
    shape = (*leading, *(draw(st.integers(0, 3)) if size == 1 else size for size in x.shape))
    return Case(lambda b: b.broadcast(b.feed(x), shape), np.broadcast_to(x, shape))


@st.composite
def concatenations(draw):
    x = draw(tensors(min_dims=1))
    axis = draw(st.integers(-x.ndim, x.ndim - 1))
    parts = []
    for size in draw(st.lists(st.integers(0, 3), min_size=1, max_size=4)):
        shape = list(x.shape)
        shape[axis] = size
        parts.append(counting(shape, x.dtype, 50 * len(parts)))

    def build(b):
        twice = b.feed(x)
        return b.concat([twice, *map(b.feed, parts), twice], axis)

    return Case(build, np.concatenate([x, *parts, x], axis))


def test_dimshuffle_and_reshape():
    check_each(shuffles(), 80)


def test_broadcast():
    check_each(broadcasts(), 80)


def test_concat():
    check_each(concatenations(), 80)


def test_shape_of_tells_each_run_its_own_sizes():
    b = Builder()
    x, stop = b.input("x", (Dim(0, 5), 3)), b.input("stop", (), "int32")
    b.output("shape", b.emit(isa.ShapeOf(x[::2, :stop].tensor)))
    results = run_everywhere(b.build(), [(np.zeros((n, 3)), stop) for n, stop in [(5, -1), (0, 9)]])
    assert [shape.tolist() for (shape,) in results] == [[3, 2], [0, 3]]
