"""Branches, loops, tensor lists and variables."""

import numpy as np
import pytest

import motevm
from motevm import isa
from support import assert_same, run_everywhere
from tflite_import.graphs import new_graph
from tflite_import.references import assert_matches, load, operations, run_litert, run_micro


def parameters(graph, like):
    graph.inputs = [graph.tensor(x.shape, x.kind, x.grid) for x in like]
    return graph.inputs


def counted_loop(g, count, values, step):
    """WHILE over a counter and `values`, where step(body, i, *values) gives the next ones."""
    start = [g.constant(0), *values]
    condition, body = g.model.graph(), g.model.graph()
    condition.op(
        "LESS", [parameters(condition, start)[0], count], condition.result("bool", shape=())
    )
    i, *current = parameters(body, start)
    following = body.op("ADD", [i, 1], body.like(i, ()), "Add")
    body.outputs = [following, *step(body, i, *current)]
    indices = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    return g.op("WHILE", start, [g.like(x, x.shape) for x in start], "While", **indices)[1:]


def test_if_takes_either_branch():
    g = new_graph()
    flag, x = g.input((1,), "bool"), g.input((3, 4))
    for kind in ("ABS", "NEG"):
        branch = g.model.graph()
        branch.op(kind, parameters(branch, [x]), branch.like(x, x.shape))
    g.op("IF", [flag, x], g.like(x, x.shape), "If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    runs = [[np.array([taken]), x.draw()] for taken in (True, False)]
    assert operations(assert_matches(g, run_micro, runs)) == ["If", "Unary", "Unary"]


def test_a_composite_runs_its_decomposition():
    g = new_graph()
    x, inner = g.input((5,)), g.model.graph()
    inner.op("ABS", parameters(inner, [x]), inner.like(x, x.shape))
    options = {"name": "abs", "decompositionSubgraphIndex": 1}
    g.op("STABLEHLO_COMPOSITE", [x], g.like(x, x.shape), "StableHLOComposite", **options)
    runs = g.runs(1)
    assert_same(run_everywhere(load(g), runs)[0][0], np.abs(runs[0][0]))


def test_weights_that_pass_through_a_loop_stay_constants():
    g = new_graph()

    def step(body, i, x, w):
        return [
            body.op("FULLY_CONNECTED", [x, w, None], body.like(x, x.shape), "FullyConnected"),
            w,
        ]

    values = [g.input((2, 6)), g.constant(g.random((6, 6), "f32", -0.5, 0.5), "f32")]
    g.outputs = counted_loop(g, 3, values, step)[:1]
    program = assert_matches(g, run_litert)
    (product,) = (i.op for i in program.walk() if isinstance(i.op, isa.MatMul))
    assert product.weights.data is not None


def test_slice_slice_concatenate_becomes_one_write():
    g = new_graph()

    def step(body, i, rows, x):
        def vector(first, rest):
            head = body.op("RESHAPE", [first, [1]], body.result("i32", shape=(1,)))
            return body.op("CONCATENATION", [head, [rest]], body.result("i32"), "Concatenation")

        row = body.op("GATHER", [x, i], body.result("f32", shape=(40,)), "Gather")
        row = body.op("RESHAPE", [body.op("TANH", [row], body.like(row)), [1, 40]], body.like(row))
        after = body.op("ADD", [i, 1], body.like(i, ()), "Add")
        head = body.op("SLICE", [rows, [0, 0], vector(i, -1)], body.like(row))
        tail = body.op("SLICE", [rows, vector(after, 0), [-1, -1]], body.like(row))
        joined = body.op(
            "CONCATENATION", [head, row, tail], body.like(rows, (5, 40)), "Concatenation"
        )
        return [joined, x]

    values = [g.constant(np.zeros((5, 40)), "f32"), g.input((5, 40))]
    g.outputs = counted_loop(g, 5, values, step)[:1]
    found = operations(assert_matches(g, run_litert))
    assert found[0] == "BroadCast" and "SetSubTensor" in found and "Concat" not in found


@pytest.mark.parametrize("batch", [3, motevm.Dim(1, 4)])
def test_tensor_lists_are_buffers(batch):
    g = new_graph()
    x, item_shape = g.input((1, 4, 2), open_axes=[0]), [-1, 2]
    by_time = g.op("TRANSPOSE", [x, [1, 0, 2]], g.like(x))
    source = g.op("FlexTensorListFromTensor", [by_time, item_shape], g.result("variant"))
    target = g.op("FlexTensorListReserve", [item_shape, 4], g.result("variant"))

    def step(body, i, target, source):
        item = body.op("FlexTensorListGetItem", [source, i, item_shape], body.result("f32"))
        item = body.op("SQUARE", [item], body.like(item))
        return [body.op("FlexTensorListSetItem", [target, i, item], body.like(target)), source]

    filled, _ = counted_loop(g, 4, [target, source], step)
    g.outputs = []
    g.op("FlexTensorListStack", [filled, item_shape], g.like(x))
    g.op("FlexTensorListLength", [filled], g.result("i32"))
    values = g.random((3, 4, 2), "f32")
    stacked, length = run_everywhere(load(g, [(batch, 4, 2)]), [[values]])[0]
    assert_same(stacked, values.transpose(1, 0, 2) ** 2)
    assert length == 4


def test_a_loop_variable_may_not_grow():
    g = new_graph()

    def step(body, i, x):
        return [body.op("CONCATENATION", [x, x], body.like(x), "Concatenation")]

    counted_loop(g, 2, [g.input((2,))], step)
    with pytest.raises(motevm.MoteError, match=r"loop variable changes.*\[2\].*\[4\]"):
        load(g)


def handle(g):
    return g.op("VAR_HANDLE", [], g.result("resource", shape=()), "VarHandle", sharedName="total")


def accumulator(t):
    g = new_graph(t)
    x, setup = g.input((2, 3), t, open_axes=[0]), g.model.graph()
    initial = setup.constant(g.random(x.shape, t), t, x.grid)
    setup.op("ASSIGN_VARIABLE", [handle(setup), initial], [])
    g.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    variable = handle(g)
    old = g.op("READ_VARIABLE", [variable], g.like(x, x.shape))
    g.outputs = [g.op("ADD", [old, x], g.like(x, x.shape), "Add")]
    g.op("ASSIGN_VARIABLE", [variable, g.outputs[0]], [])
    return g, initial


@pytest.mark.parametrize("t", ["f32", "i8"])
def test_a_variable_starts_from_its_initialiser_and_carries_over(t):
    g, initial = accumulator(t)
    program = assert_matches(g, run_micro, g.runs(3))
    assert operations(program) == ["ReadState", "Arithmetic", "WriteState"]
    assert_same(program.states[0].initial.array, initial.data)


def test_a_model_with_state_falls_back_to_its_stored_batch_size():
    assert load(accumulator("f32")[0]).inputs[0].shape == (2, 3)
