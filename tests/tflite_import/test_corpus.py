"""Real converters' files, when the outside corpus is there."""

import json

import numpy as np
import pytest

import motevm
from support import CORPUS, TARGETS, assert_same, needs_corpus, run_everywhere
from tflite_import.references import operations

pytestmark = needs_corpus
MODELS = sorted(path for path in CORPUS.glob("*/*.tflite") if path.with_suffix(".npz").exists())
LARGEST_FOR_A_DEVICE = 2**20


def stored_runs(path):
    """The inputs of consecutive runs, and their expected outputs."""
    with np.load(path) as stored:
        return [
            list(zip(*(stored[key] for key in sorted(stored) if key.startswith(side)), strict=True))
            for side in ("in", "out")
        ]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_gives_its_stored_outputs(path):
    tolerance = json.loads((path.parent / "index.json").read_text())[path.name]["tolerance"]
    runs, expected = stored_runs(path.with_suffix(".npz"))
    program = motevm.load(path, [x.shape for x in runs[0]])
    fits = path.stat().st_size < LARGEST_FOR_A_DEVICE
    targets = [target for target in TARGETS if fits or target == "host"]
    for outputs, wanted in zip(run_everywhere(program, runs, targets), expected, strict=True):
        for got, want in zip(outputs, wanted, strict=True):
            if got.dtype.kind == "S":
                assert got.tolist() == want.tolist()
            elif got.dtype.kind == "f" or not tolerance:
                assert_same(got, want, tolerance)
            else:
                assert (got.shape, got.dtype) == (want.shape, want.dtype)
                assert np.abs(got.astype(int) - want).max() <= tolerance


def test_the_second_signature_runs():
    path = CORPUS / "exported" / "two_signatures_f32.tflite"
    runs, expected = stored_runs(path.with_suffix(".sig-score.npz"))
    for target in ("emulator", *TARGETS):
        with motevm.VM(motevm.load(path), target=target) as vm:
            for got, want in zip(vm.run(*runs[0], entry="score"), expected[0], strict=True):
                assert_same(got, want)


def test_keras_conv1d_runs_at_several_lengths():
    path = CORPUS / "exported" / "dynamic_time_conv1d_f32.tflite"
    (x,) = stored_runs(path.with_suffix(".npz"))[0][0]
    runs = [[x[:, :length]] for length in (57, 9, 30)]
    bounded = run_everywhere(motevm.load(path, [(1, motevm.Dim(1, 60), 13)]), runs)
    for arrays, outputs in zip(runs, bounded, strict=True):
        (fixed,) = run_everywhere(motevm.load(path, [arrays[0].shape]), [arrays], targets=())
        for got, want in zip(outputs, fixed, strict=True):
            assert_same(got, want)


@pytest.mark.parametrize("name", ["tcn_causal_16x8", "grouped_odd_int8"])
def test_no_space_to_batch_sandwich_is_left(name):
    assert "Dimshuffle" not in operations(motevm.load(CORPUS / "exported" / f"{name}.tflite"))
