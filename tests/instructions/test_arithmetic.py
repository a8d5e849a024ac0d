"""Each element type computes as NumPy does, at the edges of its range too."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from instructions.cases import Case, applying, check, counting
from motevm import Builder, MoteError, isa
from motevm.isa.dtypes import DTYPES, as_dtype

INTEGERS = ["i1", "u1", "i2", "i4", "i8"]
REALS = np.float32([0, 0.5, -0.5, 1.5, 2.5, -2.5, 3, -7.25])
WILD = np.float32([np.nan, np.inf, -np.inf, 3e9, -3e9, 1e19, -1e19, 300.7, -129.9, -0.9])
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
RING = [operator.add, operator.sub, operator.mul]
BITWISE = [operator.and_, operator.or_, operator.xor]


def edges(dtype):
    info = np.iinfo(dtype)
    return np.array([info.min, info.min + 1, -7, -1, 0, 1, 2, 5, info.max]).astype(dtype)


def method(name, *arguments, want, **options):
    def build(b):
        fed = (b.feed(x) if isinstance(x, np.ndarray) else x for x in arguments)
        return getattr(b, name)(*fed, **options)

    return Case(build, np.asarray(want))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_divide_by_zero_to_zero(dtype):
    a, b = edges(dtype)[:, None], edges(dtype)
    small = np.array([0, 1, 3, 7], dtype)
    functions = [*RING, *BITWISE, *COMPARISONS, operator.floordiv, operator.mod]
    toward_zero = [[y and int(Fraction(x, y)) % 2**64 for y in b.tolist()] for x in b.tolist()]
    with np.errstate(all="ignore"):
        remainders = np.fmod(a, b)
    check(
        [
            *(applying(function, a, b) for function in functions),
            *(applying(f, a, small) for f in (operator.lshift, operator.rshift, operator.pow)),
            *(applying(function, b) for function in (operator.neg, abs, operator.invert)),
            method("unary", "sign", b, want=np.sign(b)),
            method("binary", "div", a, b, want=np.uint64(toward_zero).astype(dtype)),
            method("binary", "rem", a, b, want=remainders),
            method("binary", "min", a, b, want=np.minimum(a, b)),
            method("binary", "max", a, b, want=np.maximum(a, b)),
        ]
    )


def test_reals():
    a, b, positive = REALS[:, None], REALS[1:], np.abs(REALS[1:])
    anywhere = {
        "floor": np.floor,
        "ceil": np.ceil,
        "round": np.rint,
        "sign": np.sign,
        "exp": np.exp,
        "sin": np.sin,
        "cos": np.cos,
        "atan": np.arctan,
        "tanh": np.tanh,
        "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
        "erf": lambda x: np.float32(list(map(math.erf, x))),
    }
    rooted = {"sqrt": np.sqrt, "log": np.log, "rsqrt": lambda x: x**-0.5}
    dividing = [operator.truediv, operator.floordiv, operator.mod]
    check(
        [
            *(applying(function, a, b) for function in (*RING, *dividing)),
            *(applying(function, WILD[:, None], WILD) for function in COMPARISONS),
            *(method("unary", name, REALS, want=f(REALS)) for name, f in anywhere.items()),
            *(method("unary", name, positive, want=f(positive)) for name, f in rooted.items()),
            applying(operator.pow, positive, a / 4),
            applying(operator.truediv, REALS, np.float32(0)),
            method("binary", "squared_difference", a, b, want=(a - b) ** 2),
        ]
    )


def test_bools_and_complex_numbers():
    flags, z = np.array([False, True]), (REALS + 1j * REALS[::-1]).astype("c8")
    check(
        [
            *(applying(f, flags[:, None], flags) for f in (*BITWISE, operator.eq, operator.ne)),
            applying(operator.invert, flags),
            *(applying(function, z[:, None], z) for function in RING),
            applying(abs, z),
            method("unary", "real", z, want=z.real),
            method("unary", "imag", z, want=z.imag),
            method("fft", z, want=np.fft.fft(z)),
            method("fft", REALS, want=np.fft.rfft(REALS)),
        ]
    )


def test_casts():
    def cast(x, dtype, want=None):
        return applying(lambda v: v.astype(dtype), x, want=want)

    def saturated(dtype):
        info = np.iinfo(dtype)
        return np.array(
            [0, *(int(min(max(x, info.min), info.max)) for x in WILD[1:].tolist())], dtype
        )

    halves = np.arange(0, 2**16, 97, dtype="u2").view("f2")
    check(
        [
            *(cast(edges(a), b) for a in INTEGERS for b in (*INTEGERS, "f4", "?") if a != b),
            *(cast(WILD, dtype, saturated(dtype)) for dtype in INTEGERS),
            *(cast(np.array([True, False]), dtype) for dtype in ("i1", "i8", "f4")),
            *(cast(REALS, dtype) for dtype in ("?", "c8")),
            # Compared as bools, because a tolerance would hide the small ones.
            applying(lambda h, x: h.astype("f4") == x, halves, halves.astype("f4")),
            applying(
                lambda x, want: x.astype("f2").astype("f4") == want,
                near_ties := np.float32([2049, 2051, 65519, 65520, 2.0**-25, 1.5 * 2**-24, 0.1]),
                np.float32([2048, 2052, 65504, np.inf, 0, 2.0**-23, np.float16(near_ties[-1])]),
            ),
        ]
    )


def test_quantising_rounds_half_away_and_saturates():
    x = np.concatenate([REALS, WILD[:3]])
    want = np.int8([3, 4, 2, 5, 6, 0, 6, -4, 3, 127, -128])

    def dequantized(b):
        return b.dequantize(b.feed(want, scale=0.5, zero_point=3))

    def requantized(b):
        return b.quantize(b.feed(want, scale=0.5, zero_point=3), 0.25, 100, "uint8")

    check(
        [
            method("quantize", x, 1, 3, want=want),
            Case(dequantized, (want.astype("f4") - 3) / 2),
            Case(requantized, ((want.astype(int) - 3) * 2 + 100).clip(0, 255).astype("u1")),
        ]
    )


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "f4"])
def test_reductions_and_sorting(dtype):
    x = (counting((3, 4, 5)) * 37 % 7).astype(dtype) + np.array(1, dtype)
    wide = dtype if x.itemsize >= 4 else "i4"
    check(
        [
            method("reduce", "sum", x, (0, -1), want=x.sum((0, 2), wide)),
            method("reduce", "prod", x, 1, keepdims=True, want=x.prod(1, wide, keepdims=True)),
            method("reduce", "mean", x, want=x.mean(dtype="f4")),
            method("reduce", "min", x, 0, want=x.min(0)),
            method("reduce", "max", x, 2, want=x.max(2)),
            method("reduce", "sum", x[:, :0], 1, want=np.zeros((3, 5), wide)),
            method("reduce", "max", x > 6, 0, want=(x > 6).any(0)),
            method("reduce", "sum", x > 3, want=np.int32((x > 3).sum())),
            method("argsort", x, 1, want=x.argsort(1, "stable").astype("i4")),
            method("argsort", x, descending=True, want=(9 - x).argsort(-1, "stable").astype("i4")),
            method("select", x > 3, x[0], x[:, :1], want=np.where(x > 3, x[0], x[:, :1])),
        ]
    )


def test_not_a_number_sorts_last():
    check([method("argsort", WILD, want=WILD.argsort(kind="stable").astype("i4"))])


def test_strings_move_as_fixed_width_bytes():
    labels, at = np.array([b"cat", b"", b"zebra"]), np.int32([2, 0, 1, 2])
    check(
        [
            Case(lambda b: b.constant(["cat", "", "zebra"])[b.feed(at)], labels[at]),
            method("select", at[:3] > 1, labels, labels[::-1], want=labels[[0, 1, 0]]),
        ]
    )


def test_int4_and_float16_store_weights():
    x, w = counting((2, 3), "f4"), np.array([[-8, 7, 1], [0, -1, 3]])
    check(
        [
            Case(lambda b: b.linear(b.feed(x), b.constant(w, "float16")), np.float32(x @ w.T)),
            Case(
                lambda b: b.linear(b.feed(x), b.constant(w, "int4", scale=[0.5, 2])),
                np.float32(x @ w.T * [0.5, 2]),
            ),
            Case(lambda b: b.linear(b.feed(x, "i1"), b.constant(w, "int4")), np.int32(x @ w.T)),
        ]
    )


@pytest.mark.parametrize("dtype", ["float16", "int4", "S3"])
def test_storage_types_do_not_compute(dtype):
    x = Builder().input("x", (2,), dtype)
    with pytest.raises(MoteError, match="must be float32 or"):
        x + x


def test_one_table_names_every_type():
    for column in ("name", "tflite", "onnx"):
        assert len({getattr(dtype, column) for dtype in DTYPES}) == len(DTYPES)
    assert [dtype for dtype in DTYPES if as_dtype(dtype.numpy) != dtype] == [isa.INT4]
    with pytest.raises(MoteError, match="float64 is not supported"):
        as_dtype(float)


@pytest.mark.parametrize("shape", [(2**32 + 1,), (2**16, 2**16), (2**31,)])
def test_sizes_beyond_32_bits_are_refused(shape):
    with pytest.raises(MoteError, match=rf"int8\[{shape[0]}.* 32-bit"):
        Builder().input("x", shape, "int8")
