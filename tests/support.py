"""What the tests share: targets, the outside corpus, and comparing targets with the emulator."""

import os
from pathlib import Path

import numpy as np
import pytest

import motevm

ROOT = Path(__file__).resolve().parent.parent
DIGITS = ROOT / "examples" / "digits" / "digits_int8.tflite"
CORPUS = ROOT.parent / "shared" / "models"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the outside corpus is not here")

# The compiled targets that every feature is tested on.
TARGETS = tuple(os.environ.get("MOTE_TEST_TARGETS", "host cortex-m4").split())


def run_all(program, runs, target="host", **options):
    """The outputs of consecutive runs on one VM; each run is a sequence of inputs."""
    with motevm.VM(program, target=target, **options) as vm:
        return [vm.run(*inputs) for inputs in runs]


def assert_same(got, want, tolerance=1e-4):
    """Integers are equal; floats agree to `tolerance` of max(1, the largest finite magnitude)."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "fc":
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(got, want)


def run_everywhere(program, runs, targets=TARGETS, **options):
    """The emulator's outputs for consecutive runs, after checking that each target agrees."""
    expected = run_all(program, runs, "emulator")
    for target in targets:
        for got, want in zip(run_all(program, runs, target, **options), expected, strict=True):
            for a, b in zip(got, want, strict=True):
                assert_same(a, b)
    return expected
