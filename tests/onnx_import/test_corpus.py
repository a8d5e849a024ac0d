"""Real exports give the outputs that are stored beside them."""

import json

import numpy as np
import pytest

import motevm
import support

FOLDER = support.CORPUS / "exported"


@support.needs_corpus
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.onnx")), ids=lambda path: path.stem)
def test_export(path):
    tolerance = json.loads((FOLDER / "index.json").read_text())[path.name]["tolerance"]
    with np.load(path.with_suffix(".npz")) as stored:
        inputs, outputs = (
            [stored[key] for key in sorted(stored) if key.startswith(side)]
            for side in ("in", "out")
        )
    program = motevm.load(path, [x.shape[1:] for x in inputs])
    results = support.run_everywhere(program, list(zip(*inputs, strict=True)))
    for got, wanted in zip(results, zip(*outputs, strict=True), strict=True):
        for ours, theirs in zip(got, wanted, strict=True):
            support.assert_same(ours, theirs, tolerance)
