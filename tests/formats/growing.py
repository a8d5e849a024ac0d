"""Models of any size `n`, in the shapes that tempt a tool into more than linear time."""

from formats.oversized import recipe
from onnx_import.nets import Net
from tflite_import.graphs import new_graph

X = "x: float32[4]"


def _names(n):
    return ", ".join(f"y{i}" for i in range(n))


def chain(n):
    return recipe(*["x = Unary('sin', x)"] * n, "return x", inputs=X)


def aliases(n):
    return recipe(*["x = x"] * n, "x += 1", "return x", inputs=X)


def wide(n):
    lines = [f"y{i} = x + {i}" for i in range(n)]
    return recipe(*lines, f"y = Concat([{_names(n)}], 0)", "return y", inputs=X)


def updates(n):
    lines = [f"x[{i}] = v" for i in range(n)]
    return recipe(*lines, "return x", inputs=f"x: float32[{n}], v: float32")


def ports(n):
    lines = [f"y{i} = x{i} * 2" for i in range(n)]
    inputs = ", ".join(f"x{i}: float32[4]" for i in range(n))
    return recipe(*lines, f"return {_names(n)}", inputs=inputs)


def entries(n):
    return "".join(f"def f{i}({X}):\n    y = x + {i}\n    return y\n" for i in range(n))


def states(n):
    lines = (f"y = ReadState(s{i})\n    x += y\n    WriteState(s{i}, x)" for i in range(n // 3))
    declared = "".join(f"s{i}: float32[4] = State(full(1))\n" for i in range(n // 3))
    return declared + recipe(*lines, "return x", inputs=X)


def branches(n):
    arms = "def a():\n        y = x + 1\n        return y\n    def b():\n        return x"
    lines = (f"{arms}\n    y{i} = If(c, a, b)" for i in range(n // 2))
    return recipe(*lines, f"return {_names(n // 2)}", inputs=f"{X}, c: bool")


def nested_loops(n, depth=32):
    """Each runs once. One variable of each is dead."""
    lines = ["x += 1"]
    for _ in range(depth):
        lines = [
            *["x = Unary('sin', x)"] * (n // depth),
            "def more(go, x, dead):",
            "    return go",
            "def step(go, x, dead):",
            *(f"    {line}" for line in (*lines, "dead += x", "return False, x, dead")),
            "go, x, dead = While([True, x, x], more, step)",
        ]
    return recipe(*lines, "return x", inputs=X)


def onnx_chain(n):
    net = Net()
    x = net.input(1, 2, 4, 4)
    for _ in range(n // 5):
        y = net.Relu(net.conv(net.Pad(x, [0, 0, 1, 1] * 2), 2, 2, 3, 3, pads=[0] * 4))
        x = net.Add(x, net.Neg(y))
    return net.model(x).SerializeToString()


def tflite_chain(n):
    g = new_graph()
    x = g.input((1, 4), "i8")
    for _ in range(n):
        weights = g.constant(g.random((4, 4), "i8"), "i8", (0.01, 0))
        x = g.op("FULLY_CONNECTED", [x, weights], g.like(x, x.shape), "FullyConnected")
    g.outputs = [x]
    return g.model.content()


_RECIPES = (chain, aliases, wide, updates, ports, entries, states, branches, nested_loops)
GROWING = {
    **{f"{make.__name__}.masm": lambda n, make=make: make(n).encode() for make in _RECIPES},
    "chain.onnx": onnx_chain,
    "chain.tflite": tflite_chain,
}
