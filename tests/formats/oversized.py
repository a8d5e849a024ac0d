"""Small files that stand for far more than they hold. Each gives its content, in its format."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper

from onnx_import.nets import Net
from tflite_import.graphs import new_graph

OVERSIZED = {}
STEPS = "more operators and instructions than the limit"
CONSTANTS = "working out the constants takes more than the limit"
IMPLIED = "without holding them take more than the limit"
TENSOR = "the limit is 1,073,741,823"


def oversized(suffix, message):
    def register(make):
        def content():
            made = make()
            if suffix == ".onnx":
                return made.SerializeToString()
            return made.encode() if suffix == ".masm" else made.model.content()

        OVERSIZED[make.__name__ + suffix] = content, message
        return make

    return register


def recipe(*lines, inputs=""):
    return f"def main({inputs}):\n" + "".join(f"    {line}\n" for line in lines)


@oversized(".masm", TENSOR)
def huge_input():
    return recipe("return x", inputs="x: float32[100000, 100000]")


@oversized(".masm", TENSOR)
def huge_open_axes():
    return recipe("return x", inputs="x: float32[Dim(100000), Dim(100000)]")


@oversized(".masm", IMPLIED)
def many_fills():
    return recipe(*["w: int8[60, 1000, 1000] = full(1)"] * 100)


@oversized(".masm", IMPLIED)
def padded_strings():
    return recipe(f"w = ['{'x' * 20_000}', {'0, ' * 20_000}]")


@oversized(".masm", "counting shared ones each time")
def shared_weights():
    lines = ["w: int8[4000, 4000] = full(1)", *["x = MatMul(x, w)"] * 200, "return x"]
    return recipe(*lines, inputs="x: int8[1, 4000]")


@oversized(".masm", "more factors than the limit")
def product_of_sums():
    total = " + ".join(f"n[{i}]" for i in range(100))
    lines = f"s = Extent({total})", "y = BroadCast(0, [s, s, s, s, s, s])", "y = Reshape(y, 1)"
    return recipe(*lines, inputs="n: int32[100]")


@oversized(".masm", "nests deeper than the limit")
def deep_extent():
    return recipe(*["x = x[i:]"] * 2000, "return x", inputs="x: int8[9], i: int32")


@oversized(".tflite", TENSOR)
def huge_input():  # noqa: F811
    g = new_graph()
    g.op("ABS", [g.input((100_000, 100_000))], g.result("f32"))
    return g


@oversized(".tflite", CONSTANTS)
def long_range():
    g = new_graph()
    g.op("RANGE", [0, 250_000_000, 1], g.result("i32"))
    return g


@oversized(".tflite", CONSTANTS)
def huge_state():
    g = new_graph()
    g.op("ABS", [g.variable((1000, 1000, 250), "f32")], g.result("f32"))
    return g


@oversized(".tflite", CONSTANTS)
def filled_weights():
    g = new_graph()
    weights = g.op("FILL", [[15_000, 15_000], g.constant(1, "f32")], g.result("f32"))
    g.op("FULLY_CONNECTED", [g.input((1, 15_000)), weights], g.result("f32"), "FullyConnected")
    return g


@oversized(".tflite", CONSTANTS)
def sparse_constants():
    g = new_graph()
    for _ in range(100):
        x, level = g.constant([1.0], "f32"), schema.DimensionMetadataT()
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = level.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        level.arraySegments, level.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
        level.arraySegments.values, level.arrayIndices.values = [0, 1], [0]
        x.table.shape, x.table.sparsity = [10_000_000], schema.SparsityParametersT()
        x.table.sparsity.traversalOrder, x.table.sparsity.dimMetadata = [0], [level]
        g.op("ABS", [x], g.result("f32"))
    return g


@oversized(".tflite", STEPS)
def doubling_subgraphs():
    first = g = new_graph()
    for _ in range(30):
        x, inner = g.input((4,)), g.model.graph()
        for _ in range(2):
            options = {"name": "twice", "decompositionSubgraphIndex": inner.index}
            x = g.op("STABLEHLO_COMPOSITE", [x], g.like(x), "StableHLOComposite", **options)
        g.outputs, g = [x], inner
    g.op("ABS", [g.input((4,))], g.result("f32"))
    return first


@oversized(".tflite", "describes more than it holds")
def shared_tables():
    """Each table is written once, and listed thousands of times."""
    g = new_graph()
    x = g.input((4,))
    g.table.tensors, g.model.table.subgraphs = [x.table] * 5000, [g.table] * 5000
    for table in (x.table, g.table):
        table.Pack = _once(table.Pack)
    return g


def _once(pack):
    offsets = {}

    def packed(builder: flatbuffers.Builder):
        if builder not in offsets:
            offsets[builder] = pack(builder)
        return offsets[builder]

    return packed


def declared(net, *shape):
    return net.input(*shape, sample=np.zeros(1, np.float32))


@oversized(".onnx", TENSOR)
def huge_input():  # noqa: F811
    net = Net()
    return net.model(net.Relu(declared(net, 100_000, 100_000)))


@oversized(".onnx", "does not match its shape")
def empty_initializer():
    net = Net(21)
    net.weights.append(TensorProto(name="w", data_type=TensorProto.INT4, dims=[1000] * 3))
    return net.model(net.DequantizeLinear("w", 1.0))


@oversized(".onnx", CONSTANTS)
def filled_weights():  # noqa: F811
    net = Net()
    return net.model(net.MatMul(declared(net, 1, 15_000), net.ConstantOfShape([15_000] * 2)))


@oversized(".onnx", CONSTANTS)
def folded_chain():
    net = Net()
    weights = net.ConstantOfShape([1000, 1000])
    for _ in range(1000):
        weights = net.Neg(weights)
    return net.model(net.MatMul(declared(net, 1, 1000), weights))


@oversized(".onnx", "lists more sizes or indices")
def long_shape():
    net = Net()
    return net.model(net.Reshape(net.input(4), net.input(100_000_000, sample=np.zeros(1, int))))


@oversized(".onnx", STEPS)
def wide_window():
    net = Net()
    return net.model(net.LRN(net.input(1, 4, 2, 2), size=10_000_000))


@oversized(".onnx", STEPS)
def many_windows():
    """No one operator is too large, so this is refused only once the whole budget is spent."""
    net = Net()
    x = net.input(1, 4, 2, 2)
    for _ in range(20):
        x = net.LRN(x, size=1000)
    return net.model(x)


@oversized(".onnx", STEPS)
def long_sequence():
    net = Net()
    return net.model(net.SequenceAt(net.SplitToSequence(declared(net, 100_000_000)), 0))


@oversized(".onnx", STEPS)
def unrolled_loops():
    body = None
    for depth in range(4):
        net = Net()
        net.inputs = [helper.make_empty_tensor_value_info(f"{n}{depth}") for n in "igs"]
        items = net.Loop(256, True, f"s{depth}", body=body) if body else net.Identity(f"s{depth}")
        body = net.graph(f"g{depth}", items)
    net = Net()
    items = net.Loop(256, True, net.SequenceConstruct(net.input(4)), body=body)
    return net.model(net.SequenceAt(items, 0))


@oversized(".onnx", STEPS)
def nested_scans():
    """A Scan's body is converted twice, first to learn its shapes."""
    body = None
    for depth in range(25):
        net = Net()
        net.inputs = [helper.make_empty_tensor_value_info(f"{n}{depth}") for n in "sr"]
        state = net.Scan(f"s{depth}", "x", body=body, num_scan_inputs=1) if body else f"s{depth}"
        body = net.graph(state)
    net = Net()
    return net.model(net.Scan(net.input(2), net.input(2, name="x"), body=body, num_scan_inputs=1))


def with_functions(bodies, **attributes):
    """A model that calls f0, whose nodes are bodies[0], and so on."""
    net = Net()
    net.nodes.append(helper.make_node("f0", [net.input(4)], ["y"], domain="own", **attributes))
    model = net.model("y")
    model.opset_import.append(helper.make_opsetid("own", 1))
    for number, nodes in enumerate(bodies):
        arguments = f"f{number}", ["x"], ["y"], nodes, model.opset_import, list(attributes)
        model.functions.append(helper.make_function("own", *arguments))
    return model


def call(number, source, result, **attributes):
    return helper.make_node(f"f{number}", [source], [result], domain="own", **attributes)


@oversized(".onnx", STEPS)
def doubling_functions():
    bodies = [[call(n, "x", "t"), call(n, "t", "y")] for n in range(1, 30)]
    return with_functions([*bodies, [helper.make_node("Neg", ["x"], ["y"])]])


@oversized(".onnx", STEPS)
def doubling_attributes():
    """Each function hands on a graph that holds the graph that it was given twice."""

    def graph(node):
        return helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")])

    both = helper.make_node("If", ["x"], ["y"])
    for name in ("then_branch", "else_branch"):
        both.attribute.add(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    bodies = [[call(n, "x", "y", g=graph(both))] for n in range(1, 28)]
    return with_functions([*bodies, [both]], g=graph(helper.make_node("Neg", ["x"], ["y"])))


@oversized(".onnx", "call themselves")
def endless_function():
    return with_functions([[call(0, "x", "y")]])
