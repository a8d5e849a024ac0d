"""Whole models, imported and written again."""

import subprocess
import sys
from collections import Counter

import numpy as np
import onnxruntime
import pytest

import motevm
from motevm.formats.tflite.reader import parse
from support import CORPUS, DIGITS, ROOT, needs_corpus, run_all
from tflite_export.judges import (
    assert_close,
    check,
    kinds,
    litert,
    litert_as_shipped,
    micro,
    reloaded,
    unpacked,
    written,
)
from tflite_import.test_corpus import stored_runs

STRIPES = ROOT / "examples" / "pytorch" / "stripes_int8.onnx"
MLPERF_TINY = (
    "ad01_int8",
    "kws_ref_model",
    "pretrainedResnet_quant",
    "str_ww_ref_model",
    "vww_96_int8",
)


def random_runs(program, count=8):
    rng = np.random.default_rng(0)

    def draw(port):
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        values = (
            rng.uniform(-1, 1, shape) if port.dtype.kind == "f" else rng.integers(-128, 128, shape)
        )
        return values.astype(port.dtype)

    return [[draw(port) for port in program.inputs] for _ in range(count)]


def assert_same_bits_as_source(path):
    program, source = motevm.load(path), path.read_bytes()
    content, runs = written(program), random_runs(program)
    assert_close(micro(content, runs), micro(source, runs))
    assert_close(litert(content, runs), litert(source, runs))
    assert len(content) < 1.05 * len(source)
    return Counter(kinds(content)), Counter(kinds(source))


def test_the_digits_model_keeps_its_bits_and_its_layers():
    ours, theirs = assert_same_bits_as_source(DIGITS)
    assert ours <= theirs
    assert ours["CONV_2D"] == theirs["CONV_2D"] > 0


@needs_corpus
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_an_mlperf_tiny_model_keeps_its_bits_and_its_operators(name):
    ours, theirs = assert_same_bits_as_source(CORPUS / "public" / f"{name}.tflite")
    assert ours <= theirs


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "public/trained_lstm_int8",
        "exported/lstm_while_f32",
        "exported/mobilenetv3_se_uint8io",
        "exported/streaming_kws_vars_int8",
        "exported/tcn_causal_16x8",
        "exported/unet_int8_floatio",
    ],
)
def test_other_kinds_of_model_run_in_micro(name):
    runs = stored_runs(CORPUS / f"{name}.npz")[0][:3]
    check(motevm.load(CORPUS / f"{name}.tflite"), runs, judges=(micro, reloaded))


@needs_corpus
def test_the_audio_front_end_keeps_its_custom_operators():
    path = CORPUS / "public" / "audio_preprocessor_int8.tflite"
    program, rng = motevm.load(path), np.random.default_rng(0)
    runs = [[rng.integers(-9000, 9000, program.inputs[0].shape, np.int16)] for _ in range(5)]
    assert_close(micro(written(program), runs), micro(path.read_bytes(), runs))


def output_step(content):
    graph = unpacked(content).subgraphs[0]
    return graph.tensors[graph.operators[-1].inputs[0]].quantization.scale[0]


@pytest.mark.parametrize(
    ("path", "steps"),
    [
        pytest.param(STRIPES, 1, id="stripes"),
        # Each layer may round a few results the other way, and deeper networks add those up.
        *(
            pytest.param(CORPUS / "exported" / f"{name}.onnx", 2, marks=needs_corpus, id=name)
            for name in ("resnet_qdq_int8_perchannel", "depthwise_qdq_uint8_pertensor")
        ),
    ],
)
def test_a_quantised_onnx_network_runs_in_integers(path, steps):
    program = motevm.load(path)
    content, runs = written(program), random_runs(program)
    operators = parse(content).subgraphs[0].operators
    assert {op.inputs[0].type_name for op in operators if op.kind.endswith("CONV_2D")} == {"INT8"}
    options = onnxruntime.SessionOptions()  # its fused int8 kernels saturate on some processors
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    source = [session.run(None, {program.inputs[0].name: x}) for (x,) in runs]
    for judge in (litert, litert_as_shipped, micro):
        got = np.array(judge(content, runs))
        for wanted in (run_all(program, runs), source):
            assert np.rint(np.abs(got - wanted).max() / output_step(content)) <= steps


def test_a_recipe_with_run_time_axes_is_written_by_the_command(tmp_path):
    recipe, path = ROOT / "tests" / "recipes" / "network.masm", tmp_path / "network.TFLite"
    command = [sys.executable, "-c", "from motevm.cli import main; main()", "compile"]
    subprocess.run([*command, recipe, "-o", path], check=True)
    rng = np.random.default_rng(0)
    runs = [[rng.integers(-128, 128, (1, frames, 5, 1), np.int8)] for frames in (12, 3, 8)]
    assert check(motevm.load(recipe), runs, judges=(litert, reloaded)) == path.read_bytes()
