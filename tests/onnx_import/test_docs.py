"""The page on ONNX is current, and its example works."""

import numpy as np
import onnx

import motevm
import support
from onnx_import import operator_table
from onnx_import.nets import listing, reference

EXAMPLE = support.ROOT / "examples" / "pytorch" / "stripes_int8.onnx"


def test_the_operator_table_is_current():
    assert operator_table.table() in operator_table.PAGE.read_text(encoding="utf-8")


def test_the_example_tells_stripes_apart():
    rows, columns = np.indices((1, 1, 16, 16), np.float32)[2:]
    runs = [[np.sin(1.2 * wave)] for wave in (rows, columns, 0.7 * (rows + columns))]
    program = motevm.load(EXAMPLE)
    assert listing(program) == ["TypeCvt", "Conv", "Conv", "Reduce", "MatMul", "TypeCvt"]
    for label, (scores,) in enumerate(support.run_everywhere(program, runs)):
        assert scores.argmax() == label
        support.assert_same(scores, *reference(onnx.load(EXAMPLE), runs[label]))
