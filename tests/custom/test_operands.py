"""What a custom operator learns of its operands from a model, and what a written file keeps."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import motevm
from custom.defining import in_python
from motevm import Builder, Dim, MoteError
from motevm.custom import Plan, Spec
from onnx_import import nets
from support import run_everywhere
from tflite_export.judges import unpacked, written
from tflite_import.graphs import new_graph
from tflite_import.references import load


def result(program, *inputs):
    return run_everywhere(program, [inputs], ["host"])[0][0].tolist()


def scale_and_shift(node, x, gain, shift):
    return [x * (gain if gain.size else np.float32(1)) + shift]


def test_an_omitted_input_keeps_its_place():
    in_python("Affine", scale_and_shift)
    g = new_graph()
    g.op("Affine", [x := g.input((2,)), None, g.constant([10, 20], "f32")], g.like(x, (2,)))
    assert result(load(g), np.float32([1, 2])) == [11, 22]

    in_python("my:Affine", scale_and_shift)
    net = nets.Net()
    y = net.Affine(net.input(2), None, np.float32([10, 20]), domain="my")
    assert result(nets.load(net.model(y)), np.float32([1, 2])) == [11, 22]


@pytest.mark.parametrize(("outputs", "expected"), [(["", "y"], [-3]), (["y"], [3])])
def test_an_onnx_node_may_leave_out_outputs(outputs, expected):
    in_python("my:Both", lambda node, x: [x, -x], lambda node: Plan(node.inputs * 2))
    net = nets.Net()
    net.Both(net.input(1), domain="my")
    net.nodes[0].output[:] = outputs
    assert result(nets.load(net.model("y")), np.float32([3])) == expected


def test_an_onnx_attribute_that_is_not_text_keeps_its_bytes():
    in_python("my:Keyed", None)
    net = nets.Net()
    (call,) = nets.load(net.model(net.Keyed(net.input(1), domain="my", key=b"\xff\0"))).walk()
    assert flexbuffers.Loads(call.op.node().options) == {"key": b"\xff\0"}


def test_an_operator_sees_the_scale_that_the_model_gives_its_output():
    def requantize(node, x):
        return [np.int8(x * node.inputs[0].scale / node.outputs[0].scale)]

    in_python("Copy", requantize)
    g = new_graph()
    y = g.op("Copy", [g.input((2,), "i8", (0.5, 0))], g.result("i8", (0.25, 0), (2,)))
    g.outputs = [g.op("DEQUANTIZE", [y], g.result("f32", shape=(2,)))]
    assert result(load(g), np.int8([1, 6])) == [0.5, 3]


def test_a_plan_sees_constants_and_their_scales_for_each_channel(tmp_path):
    def plan(node):
        assert node.constants[0] is None
        return Plan([Spec("float32", node.constants[2].data)])

    def compute(node, x, weights, size):
        return [np.resize(np.float32(weights * node.constants[1].quantization.scale), size)]

    in_python("Table", compute, plan)
    g = new_graph()
    weights = g.constant([1, 2], "i8", ([0.5, 4], 0))
    g.op("Table", [g.input((1,)), weights, [3]], g.result("f32", shape=()))
    motevm.save(load(g), path := tmp_path / "table.mote")
    assert result(motevm.load(path), np.float32([0])) == [0.5, 8, 0.5]


def test_an_open_axis_that_is_not_the_batch_needs_a_shape_rule():
    g = new_graph()
    y = g.op("Twice", [x := g.input((1, 1), open_axes=[1])], g.like(x, (1, 1)))
    y.table.shapeSignature = [1, -1]
    with pytest.raises(MoteError, match="register Twice with a `plan` before loading"):
        load(g)
    in_python("Twice", lambda node, x: [2 * x])
    assert result(load(g), np.float32([[1, 2, 3]])) == [[2, 4, 6]]


def test_state_cannot_depend_on_a_run_time_axis():
    in_python("Sum", None, lambda node: Plan(node.inputs, state_bytes=4 * node.inputs[0].shape[0]))
    b = Builder()
    with pytest.raises(MoteError, match="Sum: the size of its state depends on a run-time axis"):
        b.extern("Sum", b.input("x", (Dim(1, 4),)))


def test_options_must_be_bytes():
    b = Builder()
    with pytest.raises(MoteError, match="options of SignalDelay must be bytes, not dict"):
        b.extern("SignalDelay", b.input("x", (4,), "int16"), options={"delay_length": 1})


def test_a_written_file_has_the_operands_that_its_source_had():
    def operands(content):
        graph = unpacked(content).subgraphs[0]
        (operator,) = graph.operators
        tensors = (graph.tensors[i] if i >= 0 else None for i in operator.inputs)
        return [
            x and (x.type, x.isVariable, x.quantization and list(x.quantization.scale))
            for x in tensors
        ]

    g = new_graph()
    inputs = [
        x := g.input((2,), "i8"),
        None,
        g.constant(np.ones((2, 3)), "i8", ([0.5, 4], 0)),
        g.constant([1, 2, 3], "int4", (0.5, 0)),
        g.variable((2,), "i8", (0.5, 3)),
    ]
    g.op("Mine", inputs, g.like(x, (2,)))
    assert operands(written(load(g))) == operands(g.model.content())
