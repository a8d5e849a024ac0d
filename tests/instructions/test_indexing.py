"""SubTensor, SetSubTensor and their gathering twins mean what NumPy's subscripts mean."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from instructions.cases import Case, applying, assert_fails, check, check_each, counting
from motevm import Builder, MoteError, isa
from motevm.isa import Descriptor
from support import run_everywhere

MOST, LEAST = 2**63 - 1, -(2**63)
DTYPES = st.sampled_from(["i1", "i2", "i4", "i8", "f2", "f4", "c8", "S3"])
SHAPES = st.one_of(
    arrays.array_shapes(min_dims=1, max_dims=3, min_side=2, max_side=7),
    arrays.array_shapes(min_dims=0, max_dims=6, min_side=1, max_side=4),
    arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=3),
)


@dataclass
class Late:
    """A part of a key that the program reads from an input."""

    value: object
    dtype: str


def resolved(key, read=lambda late: late.value):
    if isinstance(key, tuple):
        return tuple(resolved(item, read) for item in key)
    if isinstance(key, slice):
        return slice(*resolved((key.start, key.stop, key.step), read))
    return read(key) if isinstance(key, Late) else key


def fed(b, key):
    return resolved(key, lambda late: b.feed(late.value, late.dtype))


def perhaps_late(values):
    def forms(value):
        dtypes = ["i4", "i8"] if np.all(np.abs(np.float64(value)) < 2**31) else ["i8"]
        return st.sampled_from([value, value, *(Late(value, dtype) for dtype in dtypes)])

    return values.flatmap(forms)


def slices(size):
    far = st.sampled_from([MOST, LEAST, 2**31 - 1, -(2**31) + 1, 2**32 + 1, -(2**32)])
    near = st.integers(-size - 2, size + 2)
    end = st.none() | perhaps_late(st.one_of(near, near.map(abs), far))
    steps = st.sampled_from([1, -1, 2, -2, 3, -3, -1, 2, MOST, -MOST, 2**32])
    return st.builds(slice, end, end, st.none() | perhaps_late(steps))


@st.composite
def keys(draw, shape, with_arrays):
    index_shape = draw(arrays.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=3))
    key = []
    for size in shape:
        options = [slices(size), slices(size), st.just(slice(None))]
        if size:
            positions = st.integers(-size, size - 1)
            own = st.sampled_from([index_shape, index_shape[-1:], (1,) * len(index_shape)])
            tensors = arrays.arrays("i4", own, elements=positions, fill=st.nothing())
            options += [perhaps_late(positions), *[perhaps_late(tensors)] * with_arrays]
        key.append(draw(st.sampled_from(options).flatmap(lambda option: option)))
    if draw(st.booleans()):
        at = draw(st.integers(0, len(key)))
        key[at : at + draw(st.integers(0, 1))] = [...]
    if len(shape) < 5 and draw(st.integers(0, 3)) == 3:
        key.insert(draw(st.integers(0, len(key))), None)
    return tuple(key)


@st.composite
def subscripts(draw, with_arrays, assigns):
    shape = draw(SHAPES.filter(lambda shape: not with_arrays or 0 < len(shape) < 5))
    x, key = counting(shape, draw(DTYPES)), draw(keys(shape, with_arrays))
    part = np.asarray(x[resolved(key)], x.dtype)
    note(f"{x.dtype}{list(shape)} at {key}")
    if not assigns:
        return Case(lambda b: b.feed(x)[fed(b, key)], part)
    trailing = part.shape[draw(st.integers(0, part.ndim)) :]
    value = counting([draw(st.sampled_from([size, 1])) for size in trailing], x.dtype, 100)
    note(f"takes {value.shape}")
    want = x.copy()
    want[resolved(key)] = value

    def build(b):
        y = b.feed(x)
        y[fed(b, key)] = b.feed(value)
        return y

    return Case(build, want)


@pytest.mark.parametrize("assigns", [False, True], ids=["read", "write"])
@pytest.mark.parametrize("with_arrays", [False, True], ids=["slices", "index-tensors"])
def test_against_numpy(with_arrays, assigns):
    check_each(subscripts(with_arrays, assigns), 100 if with_arrays else 200)


def test_every_slice_of_a_short_row_at_run_time():
    b = Builder()
    x, fields = b.input("x", (3,), "int8"), b.input("fields", (3,), "int32")
    start, stop, step = fields
    b.output("y", x[start:stop:step])
    b.output("open", x[::step])
    x[start:stop:step] = -1
    b.output("z", x)
    row, ends = counting(3, "i1"), [-4, -3, -1, 0, 2, 3]
    triples = [(start, stop, step) for start in ends for stop in ends for step in (-2, -1, 1)]
    results = run_everywhere(b.build(), [(row, triple) for triple in triples])
    for triple, outputs in zip(triples, results, strict=True):
        want = assigned(row.copy(), slice(*triple), -1)
        np.testing.assert_equal(outputs, (row[slice(*triple)], row[:: triple[2]], want))


def assigned(x, key, value):
    x[key] = value
    return x


def test_known_traps():
    x, row = counting((4, 6)), counting(6, start=100)
    minus_one = np.int32(-1)
    check(
        [
            # -1 is a position, not a mark for "absent"
            *(applying(lambda x, k=k: x[k], x) for k in np.s_[-1, :-1, -1:, ::-1, -1:-1]),
            applying(lambda x, i: x[i:, :i], x, minus_one),
            applying(lambda x, i: x[i, i::i], x, minus_one),
            # a reversed slice is not empty
            *(applying(lambda x, k=k: x[:, k], x) for k in np.s_[4:1:-1, :0:-2, MOST:LEAST:-1]),
            # a value of the whole tensor's size still goes through the slice
            applying(lambda x, v: assigned(x, np.s_[::-1, ::-1], v), x, x + 50),
            # a value is broadcast, not cycled, also between unequal ranks
            applying(lambda x, v: assigned(x, np.s_[1:, ::2], v), x, row[:3, None]),
            applying(lambda x, v: assigned(x, np.s_[1:, ::2], v), x, row[:3]),
            applying(lambda x, v: assigned(x, 2, v), x, row[None, None]),
            applying(lambda x, v: assigned(x, (2, 3), v), x, row[0]),
            applying(lambda x, v: x[:, None, :2] + v[:, None], x, row),
            # a value may overlap its destination
            applying(lambda x: assigned(x, np.s_[1:], x[:-1]), x),
            applying(lambda x: assigned(x, np.s_[:, :-1], x[:, 1:]), x),
            applying(lambda x: assigned(x, np.s_[::-1], x), x),
            applying(lambda x: assigned(x, np.s_[:, :4], x[:, 2:].transpose()), x),
            # the source of an assignment keeps its elements
            applying(lambda x: assigned(x.copy(), 0, 0) - x, x),
            # a plain index, apart from an index tensor, sends its axes to the front
            applying(lambda x: x[0, :, [1, 2, 0]], counting((2, 4, 3))),
            applying(lambda x: x[:, [1, 0], ..., [2, 0]], counting((3, 4, 3))),
            # of repeated indices, the last one wins
            applying(lambda x, v: assigned(x, [5, 1, 5, -1], v[:4]), row, -row),
        ]
    )


def test_descriptors_come_in_any_order():
    x = counting((3, 4, 5, 2))
    parts = [Descriptor(0, 1), Descriptor(1, step=-2), Descriptor(2, -1), Descriptor(3, 0)]

    def case(order):
        descriptors = tuple(parts[axis] for axis in order)
        return Case(
            lambda b: b.emit(isa.SubTensor(b.feed(x).tensor, descriptors)), x[1, ::-2, -1, 0]
        )

    check([case(order) for order in [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)]])


@pytest.mark.parametrize("dtype", ["i1", "i4", "f4"])
def test_scatters_that_combine(dtype):
    x, at, value = counting((5, 2), dtype), np.int64([4, 0, -1, 4]), counting((4, 2), dtype, 2)

    def case(function, ufunc):
        ufunc.at(want := x.copy(), at, value)
        return Case(lambda b: b.scatter(function, b.feed(x), b.feed(at), b.feed(value)), want)

    check(
        list(map(case, ["add", "mul", "min", "max"], [np.add, np.multiply, np.minimum, np.maximum]))
    )


def indexed(use, dtype="int32"):
    b = Builder()
    b.output("y", use(b.input("x", (6, 2), "int32"), b.input("i", (), dtype)))
    return b.build()


def test_a_window_has_a_fixed_extent():
    program = indexed(lambda x, i: x[2 * i + 1 : 2 * i + 4])
    assert program.outputs[0].shape == (3, 2)
    x = counting((6, 2))
    results = run_everywhere(program, [(x, 0), (x, 1), (x, -3)])
    np.testing.assert_equal(results, [[x[1:4]], [x[3:6]], [x[-5:-2]]])


@pytest.mark.parametrize(
    ("use", "bad", "instruction"),
    [
        (lambda x, i: x[i], 6, "SubTensor"),
        (lambda x, i: x[i], -7, "SubTensor"),
        (lambda x, i: x[i], 2**32 + 1, "SubTensor"),
        (lambda x, i: x[i], LEAST, "SubTensor"),
        (lambda x, i: x[::i], 0, "SubTensor"),
        (lambda x, i: x[i : i + 3], 4, "SubTensor"),
        (lambda x, i: x[i : i + 3], -2, "SubTensor"),
        (lambda x, i: assigned(x, i, 0), 6, "SetSubTensor"),
        (lambda x, i: assigned(x, np.s_[::i], 0), 0, "SetSubTensor"),
        (lambda x, i: assigned(x, np.s_[i : i + 3], 0), 5, "SetSubTensor"),
        (lambda x, i: assigned(x, np.s_[i:], x[:5]), 2, "SetSubTensor"),
        (lambda x, i: x[i[None]], 6, "IndexingMultiAxis"),
        (lambda x, i: x[i[None]], 2**32, "IndexingMultiAxis"),
        (lambda x, i: assigned(x, i[None], 0), -7, "SetIndexingMultiAxis"),
        (lambda x, i: x[i:].reshape(10), 2, "Reshape"),
    ],
)
def test_errors_at_run_time_name_the_instruction(use, bad, instruction):
    x = counting((6, 2))
    assert_fails(indexed(use, "int64"), (x, bad), rf"\b{instruction}", good=(x, 1))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x, i: x[6], "index 6 is out of range"),
        (lambda x, i: x[:, -3], "index -3 is out of range"),
        (lambda x, i: x[[0, 6]], "index 6 is out of range"),
        (lambda x, i: x[i::0], "step on axis 0 is zero"),
        (lambda x, i: assigned(x, np.s_[:4], x[:2]), "must be equal"),
        (lambda x, i: assigned(x, 0, x[:2]), "does not broadcast"),
        (lambda x, i: x.reshape(5, 2), "cannot reshape"),
        (lambda x, i: x.reshape(5, -1), "cannot reshape"),
        (lambda x, i: isa.SubTensor(x.tensor, (Descriptor(0, 1),) * 2).infer(), "indexed twice"),
    ],
)
def test_errors_in_constants_are_found_before_any_run(use, message):
    with pytest.raises(MoteError, match=message):
        indexed(use)
