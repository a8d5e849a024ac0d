"""Symbolic axes, and the shape arithmetic that exporters write for them."""

import numpy as np
import pytest
from onnx import TensorProto

import support
from motevm import Dim, MoteError
from onnx_import.nets import Net, listing, load, reference


def signal_net():
    net = Net()
    x = net.conv(net.input("batch", 3, "time", batch=2, time=11), 4, 3, 3, strides=[2])
    x = net.MaxPool(x, kernel_shape=[3], strides=[2], ceil_mode=1)
    batch, time = (net.Gather(net.Shape(x), [axis]) for axis in (0, 2))
    x = net.Reshape(x, net.Concat(batch, [2, -1], time, axis=0))
    return net, net.Resize(x, None, np.float32([1, 1, 1, 2]), mode="linear")


@pytest.mark.parametrize("shape", [None, (Dim(1, 3), 3, Dim(5, 16))])
def test_one_program_serves_every_size(shape):
    net, y = signal_net()
    program = load(model := net.model(y), [shape])
    runs = [[net.normal(1 + time % 3, 3, time)] for time in range(5, 17)]
    results = support.run_everywhere(program, runs, support.TARGETS if shape else ())
    for (got,), inputs in zip(results, runs, strict=True):
        support.assert_same(got, *reference(model, inputs))
    assert "ShapeOf" not in listing(program)


def test_a_named_axis_is_shared_between_inputs():
    net = Net()
    model = net.model(net.Add(net.input("n", 3, n=2), net.input("n", 1, n=2)))
    assert [port.shape[0] for port in load(model).inputs] == [Dim(1, None, "n")] * 2
    assert [port.shape for port in load(model, {"in1": (5, 1)}).inputs] == [(5, 3), (5, 1)]
    with pytest.raises(MoteError, match="another input has 4"):
        load(model, [(4, 3), (5, 1)])


def test_a_shape_that_contradicts_the_file_is_refused():
    net, y = signal_net()
    with pytest.raises(MoteError, match=r"'in0' has shape \[\?, 3, \?\], not \[1, 4, 9\]"):
        load(net.model(y), [(1, 4, 9)])


def test_an_input_without_a_shape_needs_one():
    net = Net()
    model = net.model(net.Relu(net.input(2)))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert load(model, [(2, 5)]).outputs[0].shape == (2, 5)
    with pytest.raises(MoteError, match="--shape"):
        load(model)


def test_a_batch_that_cannot_stay_open_becomes_one():
    net = Net()
    program = net.check(net.Squeeze(net.input("batch", 3, batch=1)))
    assert program.inputs[0].shape == (1, 3)


def test_another_axis_that_cannot_stay_open_asks_for_a_shape():
    net = Net()
    x = net.input("batch", 2, "time", 4, batch=1, time=6)
    y = net.Resize(x, None, np.float32([1, 1, 1.5, 1]), mode="cubic")
    with pytest.raises(MoteError, match="--shape in0=1,2,N,4"):
        load(net.model(y))
    net.check(y, shapes=[(1, 2, 6, 4)])


def test_expand_as_the_torchscript_exporter_writes_it():
    net = Net()
    x = net.input("batch", 4, batch=3)
    sizes = net.Concat(net.Gather(net.Shape(x), [0]), [-1], axis=0)
    token = net.Expand(net.normal(1, 4), net.Where(net.Equal(sizes, [-1, -1]), [1, 1], sizes))
    program = net.check(net.Concat(token, x, axis=1), shapes=[(Dim(1, 4), 4)])
    assert listing(program) == ["BroadCast", "Concat"]


@pytest.mark.parametrize("time", [None, Dim(1, 9)])
def test_a_causal_mask_of_any_length(time):
    net = Net()
    x = net.input("time", 4, time=5)
    steps = net.Range(0, net.Gather(net.Shape(x), 0), 1)
    x = net.Add(x, net.Unsqueeze(net.Cast(steps, to=TensorProto.FLOAT), [1]))
    model = net.model(net.Trilu(net.MatMul(x, net.Transpose(x)), upper=0))
    runs = [[net.normal(length, 4)] for length in (1, 5, 9)]
    targets = support.TARGETS if time else ()
    results = support.run_everywhere(load(model, [(time, 4)]), runs, targets)
    for (got,), inputs in zip(results, runs, strict=True):
        support.assert_same(got, *reference(model, inputs))
