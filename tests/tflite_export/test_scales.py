"""Rescales that no tensor's scale stands behind, and layers that no one kernel does."""

import numpy as np
import pytest

import motevm
from motevm import isa
from motevm.isa import Align, Finish, Rescale, Rounding
from motevm.isa import BinaryFunction as F
from tflite_export.judges import check, kinds, litert, micro, reloaded, unpacked
from tflite_import.references import load_bytes


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def draw(rng, shape, dtype="int8"):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def program_of(make, *arrays, **scale):
    """A program whose one instruction is make(*inputs)."""
    b = motevm.Builder()
    inputs = [b.input(f"x{i}", x.shape, x.dtype, **scale) for i, x in enumerate(arrays)]
    b.output("y", b.emit(make(*(x.tensor for x in inputs))))
    return b.build()


def rescales_of(program):
    def of(op):
        parts = [op, *(getattr(op, name, None) for name in ("a_align", "b_align", "finish"))]
        return [part.rescale for part in parts if getattr(part, "rescale", None)]

    return [rescale for instruction in program.walk() for rescale in of(instruction.op)]


def odd(rng, shift):
    return Rescale((int(rng.integers(2**30, 2**31)),), (shift,))


MAKERS = {
    "CONV_2D": lambda rng, a, b: isa.Conv(
        a, isa.constant(draw(rng, (3, 2, 2, 4))), x_zero=5, finish=Finish(odd(rng, -8), -9, -50, 99)
    ),
    "FULLY_CONNECTED": lambda rng, a, b: isa.MatMul(
        a, isa.constant(draw(rng, (3, 4))), finish=Finish(odd(rng, -7))
    ),
    "BATCH_MATMUL": lambda rng, a, b: isa.MatMul(
        a, b, x_zero=3, weight_zero=-7, finish=Finish(odd(rng, -7))
    ),
    "ADD": lambda rng, a, b: isa.Arithmetic(
        F.ADD,
        a,
        b,
        Align(3, 20, odd(rng, -2)),
        Align(-4, 20, Rescale.of(0.5)),
        None,
        Finish(odd(rng, -19), 7),
    ),
    "MUL": lambda rng, a, b: isa.Arithmetic(F.MUL, a, b, Align(3), finish=Finish(odd(rng, -7))),
    "MEAN": lambda rng, a, b: isa.Reduce(isa.Reduction.MEAN, a, (1, 2), finish=Finish(odd(rng, 2))),
    "QUANTIZE": lambda rng, a, b: isa.TypeCvt(a, isa.INT16, 3, finish=Finish(odd(rng, 7))),
    "SOFTMAX": lambda rng, a, b: isa.Softmax(a, odd(rng, 22)),
}


@pytest.mark.parametrize("scale", [{}, {"scale": 0.3, "zero_point": 11}], ids=["none", "unrelated"])
@pytest.mark.parametrize("kind", MAKERS)
def test_scales_are_found_that_give_every_bit_of_a_multiplier(kind, scale, rng):
    for _ in range(3):
        arrays = [draw(rng, (2, 5, 5, 4)) for _ in range(2)]
        program = program_of(lambda a, b: MAKERS[kind](rng, a, b), *arrays, **scale)
        content = check(program, [arrays], judges=(micro,))
        assert kind in kinds(content)
        again = load_bytes(content)
        assert rescales_of(again) == rescales_of(program)
        assert again.outputs[0].quantization is None


def test_a_built_layer_keeps_its_own_scales(rng):
    b = motevm.Builder()
    x = b.input("x", (1, 6, 6, 2), "int8", scale=0.25, zero_point=3)
    weights = b.constant(draw(rng, (3, 3, 3, 2)), scale=[0.5, 0.125, 0.375])
    bias = draw(rng, 3).astype(np.int32)
    b.output(
        "y", b.conv(x, weights, bias, padding="same", clamp=(0, None), scale=24, zero_point=-9)
    )
    content = check(b.build(), [[draw(rng, x.shape)]])
    assert kinds(content) == ["CONV_2D"]
    scales = [t.quantization.scale.tolist() for t in unpacked(content).subgraphs[0].tensors]
    assert scales == [[0.25], [0.5, 0.125, 0.375], [0.125, 0.03125, 0.09375], [24]]


@pytest.mark.parametrize("rounding", Rounding)
def test_a_rescale_to_int32_is_exact_in_every_rounding(rounding, rng):
    x = np.concatenate([draw(rng, 500, "int32"), np.arange(-500, 500, dtype=np.int32)])
    for rescale in (
        Rescale.of(0.25, rounding),
        Rescale.of(-0.0123, rounding),
        Rescale.of(5.7, rounding),
    ):
        finish = Finish(rescale, 17)
        program = program_of(lambda x, f=finish: isa.TypeCvt(x, isa.INT32, finish=f), x)
        check(program, [[x]], judges=(litert,))


def test_int64_shifts_are_exact(rng):
    x, distances = draw(rng, (70, 8), "int64"), np.arange(-2, 68)[:, None]
    program = program_of(lambda *xs: isa.Arithmetic(F.SHIFT_RIGHT, *xs), x, distances)
    check(program, [[x, distances]], judges=(litert,))


def test_raw_sums_are_exact_beyond_the_bits_of_a_float(rng):
    x, weights = np.full((2, 4001), 127, np.int8), rng.integers(100, 128, (3, 4001), np.int8)
    bias = isa.constant([1, 2, 3], isa.INT32)
    make = lambda x: isa.MatMul(x, isa.constant(weights), bias, -128, dtype=isa.INT32)  # noqa: E731
    check(program_of(make, x), [[x], [draw(rng, x.shape)]])


def test_weights_with_a_zero_point_use_the_uint8_kernels(rng):
    x, weights = draw(rng, (1, 5, 5, 3)), draw(rng, (3, 2, 2, 3)).astype(np.int16) + 40
    conv = lambda x: isa.Conv(x, isa.constant(weights), finish=Finish(odd(rng, -9), 4))  # noqa: E731
    b = motevm.Builder()
    y = b.input("x", x.shape, "int8", scale=0.5).tensor
    b.output("y", b.emit(conv(b.emit(conv(y)).tensor)))
    content = check(b.build(), [[x]], judges=(litert,))
    assert [k for k in kinds(content) if k != "RESHAPE"] == [
        "QUANTIZE",
        "CONV_2D",
        "CONV_2D",
        "QUANTIZE",
    ]


@pytest.mark.parametrize(
    ("dtype", "scale", "judges"),
    [
        ("float16", None, (litert, reloaded)),
        ("int8", 0.01, (micro, litert, reloaded)),
        ("int8", np.linspace(0.01, 0.1, 64), (micro, litert, reloaded)),
    ],
    ids=["float16", "int8", "int8 per channel"],
)
def test_a_float_layer_keeps_its_small_weights(dtype, scale, judges, rng):
    b, values = motevm.Builder(), draw(rng, (64, 256)).astype(dtype)
    x = b.input("x", (2, 256))
    b.output(
        "y", b.linear(x, b.constant(values, scale=scale), np.ones(64, np.float32), clamp=(0, 99))
    )
    content = check(b.build(), [[rng.normal(size=x.shape).astype(np.float32)]], judges)
    assert len(content) < 1.2 * values.nbytes


@pytest.mark.parametrize("shape", [(5, 3, 3, 3), (6, 3, 3, 1), (5, 3)], ids=str)
def test_int4_weights_stay_packed(shape, rng):
    x, weights = draw(rng, (1, 4, 4, 3)), isa.constant(rng.integers(-8, 8, shape), isa.INT4)
    layer = isa.Conv if len(shape) == 4 else isa.MatMul
    program = program_of(lambda x: layer(x, weights, finish=Finish(odd(rng, -5))), x)
    content = check(program, [[x]], judges=(micro, reloaded))
    check(program, [[x]], judges=(litert,), steps=1)
    sizes = [len(buffer.data) for buffer in unpacked(content).buffers[1:]]
    assert (weights.array.size + 1) // 2 in sizes
