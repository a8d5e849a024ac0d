"""Any program comes back equal from both formats, and from a pickle."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import motevm
from motevm import Builder, Dim, MoteError, Program, isa
from motevm.formats import masm, mote
from motevm.isa import Quantization, Tensor, TensorType
from motevm.program import Emitter, Entry, Port
from random_programs import random_chain, random_entries, random_program
from support import CORPUS, needs_corpus, run_all


@pytest.fixture(params=[mote, masm, pickle], ids=["mote", "masm", "pickle"])
def again(request):
    def round_trip(program):
        copy = request.param.loads(request.param.dumps(program))
        assert copy == program
        return copy

    return round_trip


def giving(*tensors):
    ports = tuple(Port(f"y{position}", tensor) for position, tensor in enumerate(tensors))
    return Program((Entry("main", (), (), ports),))


@pytest.mark.parametrize("generate", [random_program, random_entries, random_chain])
def test_random_programs(again, generate):
    for seed in range(120 if generate is random_program else 15):
        again(generate(seed)[0])


def test_a_copy_computes_the_same(again):
    for seed in range(20):
        program, runs = random_program(seed)
        got, want = (run_all(p, runs, "emulator") for p in (again(program), program))
        np.testing.assert_equal(got, want)


@pytest.mark.parametrize("form", [mote, masm])
def test_writing_is_repeatable(form):
    for seed in range(20):
        written = form.dumps(random_program(seed)[0])
        assert form.dumps(form.loads(written)) == written


NAMES = (
    *["", " ", "a/b;c:0", "x", "x", "x_2", "def", "None", "nan", "inf", "_", "min", "int8", "Conv"],
    *[
        "0",
        "é",
        "\ufb01",
        "fi",
        "日本語",
        "\ud800",
        "a\nb",
        "\r",
        "\0",
        "\\",
        "'",
        '"',
        "'\"",
        "# x",
    ],
    *["__import__('os').abort()", "n" * 300, "a/" * 300, "full", "Port", "masm", "__debug__"],
)


def test_names_stay_text(again):
    entries = []
    for name in dict.fromkeys(NAMES):
        x = Tensor(name, TensorType(isa.INT32, (Dim(1, 3, name),)))
        state, e = isa.State(name, isa.constant(np.int32(1), name=name)), Emitter(fold=False)
        y = e.label(e.emit(isa.ReadState(state)), name)
        for other in NAMES:
            y = e.label(e.emit(isa.Arithmetic(isa.BinaryFunction.ADD, x, y)), other)
        outputs = Port(name, y, alias=name), Port("same", x), Port(name, state.initial)
        entries.append(Entry(name, (Port(name, x, "alias"),), tuple(e.instructions), outputs))
    again(Program(tuple(entries)))


def test_every_bit_of_a_constant_survives(again):
    bits = np.random.default_rng(0).integers(0, 256, 4096, np.uint8)
    special = [np.nan, np.inf, -np.inf, -0.0, 0.0, 1e-45, 3.4028235e38, 0.1, 7.038531e-26]
    arrays = [
        *(bits[:n].view(kind) for kind in ("f2", "f4", "c8", "i2", "i8", "S4") for n in (8, 4096)),
        *(np.full(shape, value, "f4") for value in special for shape in ((), (40,))),
        np.array([0x7FC00001, 0xFFC00000, 0x7F800001], "u4").view("f4"),
        np.array([complex(np.nan, -0.0), complex(-np.inf, 1)], "c8"),
        np.array([-(2**63), 2**63 - 1]),
        np.array([b"", b"a\0b", b"\xff'\"\n"], "S9"),
        np.array([[True], [False]]),
        np.where(np.arange(999) % 50, 0, -0.0).astype("f4"),
        *(np.zeros(shape, kind) for shape in ((0,), (3, 0, 2), (70, 3)) for kind in ("i1", "S2")),
    ]
    again(giving(*map(isa.constant, arrays)))


@pytest.mark.parametrize("count", [0, 1, 2, 15, 1001])
@pytest.mark.parametrize("density", [0.05, 1])
def test_int4(again, count, density):
    rng = np.random.default_rng(count)
    again(
        giving(isa.constant(rng.integers(-8, 8, count) * (rng.random(count) < density), isa.INT4))
    )


def test_quantisation(again):
    weights = isa.constant(np.ones((2, 40), np.int8))
    scales = [
        Quantization((0.1,), (0,)),
        Quantization((1e-300,), (-128,), axis=1),
        Quantization((0.5, 0.25), (0, 3)),
        Quantization(tuple(np.linspace(1, 2, 40).tolist()), (0,) * 40, axis=1),
    ]
    again(giving(*(replace(weights, quantization=scale) for scale in scales)))


@pytest.mark.parametrize("fill", [-0.0, np.nan, np.inf, 1e-320])
def test_real_options(again, fill):
    b = Builder()
    x = b.warp_perspective(b.input("x", (1, 2, 2, 1)), np.eye(3), (2, 2), fill=fill)
    b.output("y", b.conv(x, np.ones((1, 1, 1, 1)), clamp=(-np.inf, 0)))
    assert repr(next(again(b.build()).walk()).op.fill) == repr(fill)


def test_descriptors_that_change_nothing_are_kept(again):
    b = Builder()
    x = b.input("x", (3, 4))
    b.output("y", b.emit(isa.SubTensor(x.tensor, (isa.Descriptor(1), isa.Descriptor(0, step=1)))))
    b.output("z", b.emit(isa.SubTensor(x.tensor, ())))
    again(b.build())


def test_extents(again):
    b = Builder()
    x, at = b.input("x", (Dim(0, 9), None)), b.input("at", (2, 2), "int64")
    (n, m), i = x.shape, at[1, 0]
    for position, start in enumerate([n - 1, 2 - n, n * m + -3 // m, (i + 1) // 2 * 3, i % m, -i]):
        b.output(f"y{position}", x[start : 2**63 - 1, : -(2**63) : at[0, 1]])
    again(b.build())


@pytest.mark.parametrize("form", [mote, masm])
def test_nested_extents_take_room_in_line_with_their_number(form):
    def size(depth):
        b = Builder()
        x = b.input("x", (Dim(1, 100),))
        for level in range(depth):
            x = x[b.input(f"i{level}", (), "int32") :]
        b.output("y", x)
        written = form.dumps(b.build())
        assert form.dumps(form.loads(written)) == written
        return len(written)

    assert size(24) < 2.5 * size(12)


def test_regions_nest_as_deep_as_a_program_may(again):
    b = Builder()
    x = b.input("x", (), "int32")

    def nest(depth):
        return b.if_(x > depth, lambda: nest(depth - 1), lambda: x) if depth else x + 1

    b.output("y", nest(32))
    again(b.build())


@pytest.mark.parametrize("suffix", [".mote", ".masm", ".MASM"])
def test_files_take_shapes(tmp_path, suffix):
    b = Builder()
    b.output("y", b.input("x", (None, 3))[::2])
    path = tmp_path / f"a modèl{suffix}"
    motevm.save(b.build(), path)
    assert motevm.load(path) == b.build()
    assert motevm.load(path, shapes=[(5, 3)]).outputs[0].shape == (3, 3)
    assert motevm.load(path, shapes={"x": (Dim(2, 8), 3)}).inputs[0].shape[0].high == 8
    with pytest.raises(MoteError, match=r"has shape \[\?, 3\], not \[5, 4\]"):
        motevm.load(path, shapes=[(5, 4)])


@needs_corpus
@pytest.mark.parametrize("name", ["kws_ref_model", "mobilenet_v2_quantized_1x3x224x224"])
def test_real_models(again, name):
    again(motevm.load(CORPUS / "public" / f"{name}.tflite"))
