"""The scatters that exporters write for `x[a:b] = y` become SetSubTensor."""

import numpy as np
import pytest

from onnx_import.nets import Net, listing


def position(net, *values):
    return net.input(sample=np.array(values, np.int64))


@pytest.mark.parametrize("at", [0, 5, -1])
def test_a_cache_update_between_transposes(at):
    net = Net()
    cache, new = (net.Transpose(net.input(1, 2, n, 3), perm=[2, 0, 1, 3]) for n in (8, 1))
    updated = net.ScatterND(cache, net.Unsqueeze(position(net, at), [-1]), new)
    assert listing(net.check(net.Transpose(updated, perm=[1, 2, 0, 3]))) == ["SetSubTensor"]


def test_a_grid_of_indices_with_a_moving_window():
    net = Net()
    cache, new, start = net.input(2, 9, 3), net.input(2, 4, 3), net.Squeeze(position(net, 3), [0])
    window = net.Range(start, net.Add(start, 4), 1)
    columns = [net.Expand(i, [2, 4, 1]) for i in ([[[0]], [[1]]], net.Unsqueeze(window, [1]))]
    updated = net.ScatterND(cache, net.Concat(*columns, axis=-1), new)
    assert listing(net.check(updated)) == ["SetSubTensor"]


def test_a_moving_slice_of_all_positions():
    net = Net()
    cache, new, start = net.input(40, 3), net.input(20, 3), position(net, 7)
    window = net.Slice(np.arange(40), start, net.Add(start, [20]))
    updated = net.ScatterND(cache, net.Unsqueeze(window, [1]), new)
    assert listing(net.check(updated)) == ["SetSubTensor"]


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([[1, 0], [1, 2], [2, 0], [2, 2]], "SetSubTensor"),
        ([[1, 0], [2, 0], [1, 2], [2, 2]], "SetIndexingMultiAxis"),
        ([[0, 0], [0, 1], [0, 3], [0, 4]], "SetIndexingMultiAxis"),
        ([[0, -2], [0, -1], [0, 0], [0, 1]], "SetIndexingMultiAxis"),
        ([[0, 0], [1, 1], [2, 2], [3, 3]], "SetIndexingMultiAxis"),
    ],
)
def test_only_a_box_visited_in_order_is_a_slice(rows, kind):
    net = Net()
    assert listing(net.check(net.ScatterND(net.input(4, 5, 2), rows, net.input(4, 2)))) == [kind]


@pytest.mark.parametrize("count", [1, 3])
def test_index_copy_as_a_scatter_of_elements(count):
    net = Net()
    cache, new = net.input(2, 8, 4), net.input(2, count, 3)
    places = net.Unsqueeze(net.Add(position(net, 2), np.arange(count)), [1])
    updated = net.ScatterElements(cache, net.Expand(places, [2, count, 3]), new, axis=1)
    assert listing(net.check(updated)) == ["SetSubTensor"]


def test_tensor_scatter_of_one_sequence():
    net = Net(opset=24)
    updated = net.TensorScatter(net.input(1, 2, 8, 3), net.input(1, 2, 2, 3), position(net, 4))
    assert listing(net.check(updated)) == ["SetSubTensor"]
