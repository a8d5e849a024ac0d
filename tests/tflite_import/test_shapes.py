"""Open axes, shape arithmetic, signatures and the rewrites that depend on shapes."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import motevm
from motevm import Dim, isa
from support import assert_same, run_everywhere
from tflite_import.graphs import VALID, new_graph
from tflite_import.layer_cases import convolve, dense
from tflite_import.references import assert_matches, load, operations, run_litert, run_micro


def tagger(length):
    """Conv1D, a Dense on every step by way of shape arithmetic, and a mean over time."""
    g = new_graph()
    x = g.input((1, length, 5), open_axes=[0, 1])
    y = convolve(g, g.op("EXPAND_DIMS", [x, 1], g.like(x, (1, 1, length, 5))), 6, (1, 3), strideW=2)
    shape = g.op("SHAPE", [y], g.result("i32"), "Shape", outType=schema.TensorType.INT32)
    leading = g.op("GATHER", [shape, [0, 2]], g.result("i32"), "Gather")
    target = g.op("CONCATENATION", [leading, [4]], g.result("i32"), "Concatenation")
    y = g.op("RESHAPE", [dense(g, y, 4), target], g.like(y))
    g.outputs = [y, g.op("MEAN", [y, [1]], g.like(y), "Reducer")]
    return g


def test_one_program_serves_every_length_within_its_bounds():
    graphs = [tagger(length) for length in (1, 8, 21)]
    runs = [g.runs(1)[0] for g in graphs]
    program = load(graphs[0], [(1, Dim(1, 21), 5)])
    assert "ShapeOf" not in operations(program)
    for g, arrays, outputs in zip(graphs, runs, run_everywhere(program, runs), strict=True):
        for got, want in zip(outputs, run_litert(g, [arrays])[0], strict=True):
            assert_same(got, want)


def test_axes_that_are_not_given_stay_open():
    program = load(tagger(1))
    assert [str(size) for size in program.inputs[0].shape] == ["?", "?", "5"]
    (outputs,) = run_everywhere(program, [[np.ones((3, 10, 5), np.float32)]], targets=())
    assert [y.shape for y in outputs] == [(3, 5, 4), (3, 4)]


def test_inputs_share_an_open_batch_axis():
    g = new_graph()
    a, b = (g.input((1, 3), open_axes=[0]) for _ in range(2))
    g.op("ADD", [a, b], g.like(a), "Add")
    assert len(load(g).entry().axes) == 1
    assert load(g, {b.name: (4, 3)}).inputs[0].shape == (4, 3)


def test_a_fixed_axis_cannot_be_resized():
    with pytest.raises(motevm.MoteError, match=r"has shape \[\?, \?, 5\], not \[1, 9, 6\]"):
        load(tagger(1), [(1, 9, 6)])


def test_an_open_axis_that_needs_a_bound_says_how_to_give_one():
    g = new_graph()
    x = g.input((1, 4), open_axes=[1])
    g.op("CUMSUM", [x, 1], g.like(x), "Cumsum")
    with pytest.raises(motevm.MoteError, match=f"--shape {x.name}=1,100"):
        load(g)
    values = g.random((1, 6), "f32")
    assert_same(run_everywhere(load(g, [(1, Dim(1, 9))]), [[values]])[0][0], values.cumsum(1))


def test_a_shape_that_only_data_decides_is_the_stored_one():
    g = new_graph()
    x, shape = g.input((6,)), g.input((2,), "i32")
    g.op("RESHAPE", [x, shape], g.like(x, (2, 3)))
    assert_matches(g, run_micro, [[x.draw(), np.int32([2, 3])]])


def test_slices_with_an_ellipsis_new_axes_and_run_time_starts():
    g = new_graph()
    x, start = g.input((3, 4, 5)), g.input((3,), "i32", low=0, high=1)
    masks = {"newAxisMask": 0b0001, "ellipsisMask": 0b0100, "shrinkAxisMask": 0b1000}
    ranges = [[0, 1, 0, 2], [0, 3, 0, 3], [1] * 4]
    g.op("STRIDED_SLICE", [x, *ranges], g.like(x), "StridedSlice", **masks)
    g.op("SLICE", [x, start, [2, 3, 1]], g.like(x))
    g.op("STRIDED_SLICE", [x, start, [2, 1, 3], [1] * 3], g.like(x), "StridedSlice", offset=True)
    program = assert_matches(g, run_litert)
    assert [port.shape for port in program.outputs] == [(1, 2, 4), (2, 3, 1), (2, 1, 3)]


def test_a_slice_size_of_minus_one_may_arrive_at_run_time():
    g = new_graph()
    x = g.input((6,))
    g.op("SLICE", [x, g.input((1,), "i32"), g.input((1,), "i32")], g.like(x))
    cuts = [(0, -1), (2, -1), (1, 3)]
    assert_matches(g, run_litert, [[x.draw(), np.int32([a]), np.int32([b])] for a, b in cuts])


def test_a_deep_network_before_a_product_of_activations():
    g = new_graph()
    y = x = g.input((2, 2))
    for _ in range(1200):
        y = g.op("NEG", [y], g.like(x))
    g.outputs = [g.op("BATCH_MATMUL", [x, y], g.like(x), "BatchMatMul")]
    assert operations(load(g))[-1] == "MatMul"


@pytest.mark.parametrize("t", ["f32", "i8", "u8"])
@pytest.mark.parametrize("rank", [3, 4])
def test_the_space_to_batch_sandwich_becomes_a_dilated_convolution(t, rank):
    g = new_graph(t)
    x = g.input((2, 10, 7, 3) if rank == 4 else (2, 10, 3), t)
    block, padding, crops = (v[: rank - 2] for v in ([3, 2], [[3, 5], [2, 3]], [[0, 2], [0, 1]]))
    y = g.op("SPACE_TO_BATCH_ND", [x, block, padding], g.like(x, (12, 6, 6, 3)[4 - rank :]))
    if rank == 3:
        y = g.op("EXPAND_DIMS", [y, -3], g.like(x, (6, 1, 6, 3)))
    y = convolve(g, y, 4, (3, 3) if rank == 4 else (1, 3), padding=VALID)
    if rank == 3:
        y = g.op("RESHAPE", [y, [-1, 4, 4]], g.like(y))
    g.outputs = [g.op("BATCH_TO_SPACE_ND", [y, block, crops], g.like(y))]
    program = assert_matches(g, run_litert)
    assert set(operations(program)) <= {"Conv", "Reshape", "TypeCvt"}
    (conv,) = (i.op for i in program.walk() if isinstance(i.op, isa.Conv))
    assert conv.window.dilation == ((3, 2) if rank == 4 else (1, 3))


def test_constants_fold_and_dead_code_goes():
    g = new_graph()
    x, two = g.input((3,)), g.constant([2, 2, 2], "f32")
    g.op("EXP", [x], g.like(x))
    g.outputs = [g.op("MUL", [x, g.op("SQUARE", [two], g.like(x))], g.like(x), "Mul")]
    assert operations(assert_matches(g, run_litert)) == ["Arithmetic"]


def sign(graph, key, **names):
    signature = schema.SignatureDefT()
    signature.signatureKey, signature.subgraphIndex = key, graph.index
    signature.inputs, signature.outputs = [], []
    for name, value in names.items():
        entry = schema.TensorMapT()
        entry.name, entry.tensorIndex = name, value.index
        (signature.inputs if value in graph.inputs else signature.outputs).append(entry)
    graph.model.table.signatureDefs.append(signature)


def test_each_signature_is_an_entry_with_its_own_names():
    g = new_graph()
    other = g.model.graph()
    z = other.input((2,))
    sign(other, "negate", z=z, y=other.op("NEG", [z], other.like(z)))
    a, b = g.input((1,)), g.input((1,))
    sign(g, "subtract", right=b, left=a, gap=g.op("SUB", [a, b], g.like(a), "Sub"))
    program = load(g)
    assert [entry.name for entry in program.entries] == ["subtract", "negate"]
    assert [(p.name, p.alias) for p in program.inputs] == [(a.name, "left"), (b.name, "right")]
    with motevm.VM(program, target="emulator") as vm:
        assert vm.run(right=[1], left=[5])["gap"] == 4
        assert vm.run(z=[1, 2], entry="negate")["y"].tolist() == [-1, -2]
