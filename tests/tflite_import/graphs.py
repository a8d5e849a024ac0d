"""Builds small .tflite files, with seeded random contents."""

import os
import zlib
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES = {
    "f16": "float16",
    "f32": "float32",
    "c64": "complex64",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}
QUANTIZED = ("i8", "u8", "i16")
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


@dataclass(eq=False)
class Value:
    """A tensor. `data` is a constant's contents, and `draw` makes an input's."""

    index: int
    kind: str
    table: schema.TensorT
    data: np.ndarray | None = None
    draw: object = None

    @property
    def shape(self):
        return tuple(self.table.shape)

    @property
    def name(self):
        return self.table.name

    @property
    def grid(self):
        """(scale, zero point), or None."""
        q = self.table.quantization
        return q and (q.scale[0], q.zeroPoint[0])

    def real(self, stored):
        return (stored.astype(np.float32) - self.grid[1]) * self.grid[0] if self.grid else stored


class Model:
    """Set MOTE_TEST_SEED to try other random shapes and options."""

    def __init__(self, seed=""):
        salt = os.environ.get("MOTE_TEST_SEED", "")
        self.rng = np.random.default_rng(zlib.crc32(f"{seed}{salt}".encode()))
        self.table = schema.ModelT()
        self.table.version, self.table.buffers = 3, [schema.BufferT()]
        self.table.operatorCodes, self.table.subgraphs, self.table.signatureDefs = [], [], []
        self.graphs = []

    def graph(self):
        self.graphs.append(Graph(self))
        self.table.subgraphs.append(self.graphs[-1].table)
        return self.graphs[-1]

    def opcode(self, kind):
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has no first version
        code.customCode = kind if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
        self.table.operatorCodes.append(code)
        return len(self.table.operatorCodes) - 1

    def buffer(self, raw):
        self.table.buffers.append(schema.BufferT())
        self.table.buffers[-1].data = np.frombuffer(raw, np.uint8)
        return len(self.table.buffers) - 1

    def content(self):
        for graph in self.graphs:
            graph.table.inputs = [value.index for value in graph.inputs]
            graph.table.outputs = [value.index for value in graph.outputs]
        builder = flatbuffers.Builder()
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class Graph:
    """Unless `outputs` is set otherwise, the result of every operator is an output."""

    def __init__(self, model):
        self.model, self.rng, self.index = model, model.rng, len(model.graphs)
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators = [], []
        self.values, self.inputs, self.outputs, self.unsized = [], [], [], []

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.choice(False, True)

    def shape(self, rank=None, low=1, high=5):
        rank = self.integer(1, 4) if rank is None else rank
        return tuple(self.integer(low, high) for _ in range(rank))

    def grid(self, kind, reach=4.0):
        """A scale and zero point whose range is about -reach..reach."""
        if kind not in QUANTIZED:
            return None
        scale = np.float32(reach * self.rng.uniform(0.6, 1.6) / (32768 if kind == "i16" else 128))
        zero = 0 if kind == "i16" else self.integer(-60, 60) + 128 * (kind == "u8")
        return float(scale), zero

    def random(self, shape, kind, low=None, high=None):
        dtype = np.dtype(TYPES[kind])
        if kind == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "fc":
            parts = self.rng.uniform(-4 if low is None else low, high or 4, (2, *shape))
            return np.asarray(parts[0] + 1j * parts[1] if kind == "c64" else parts[0], dtype)
        least, most = (np.iinfo(dtype).min, np.iinfo(dtype).max) if kind in QUANTIZED else (-99, 99)
        low, high = least if low is None else low, most if high is None else high
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)

    def tensor(self, shape, kind, grid=None, axis=0, name="t"):
        table = schema.TensorT()
        table.name = f"{name}_{kind}_{self.index}_{len(self.values)}"
        table.shape = list(shape)
        table.type = getattr(schema.TensorType, TYPES.get(kind, kind).upper())
        if grid:
            q = table.quantization = schema.QuantizationParametersT()
            q.scale = np.ravel(grid[0]).astype(np.float32).tolist()
            q.zeroPoint = np.broadcast_to(grid[1], len(q.scale)).tolist()
            q.quantizedDimension = axis
        self.table.tensors.append(table)
        self.values.append(Value(len(self.values), kind, table))
        return self.values[-1]

    def input(self, shape, kind="f32", grid=None, low=None, high=None, open_axes=()):
        value = self.tensor(shape, kind, grid or self.grid(kind), name="input")
        value.draw = lambda: self.random(value.shape, kind, low, high)
        if open_axes:
            value.table.shapeSignature = [-1 if i in open_axes else n for i, n in enumerate(shape)]
        self.inputs.append(value)
        return value

    def constant(self, data, kind="i32", grid=None, axis=0):
        data = np.asarray(data, TYPES.get(kind, "int8"))
        value = self.tensor(data.shape, kind, grid, axis, "constant")
        value.data, raw = data, data.tobytes()
        if kind == "int4":
            nibbles = np.append(data, 0).astype(np.uint8) & 15
            raw = (nibbles[:-1:2] | nibbles[1::2] << 4).tobytes()
        value.table.buffer = self.model.buffer(raw)
        return value

    def variable(self, shape, kind, grid=None):
        value = self.tensor(shape, kind, grid, name="state")
        value.table.isVariable = True
        return value

    def result(self, kind, grid=None, shape=None):
        """An operator's output. Without a shape, LiteRT is asked for it later."""
        value = self.tensor(shape or (), kind, grid)
        if shape is None:
            self.unsized.append(value)
        return value

    def like(self, x, shape=None):
        return self.result(x.kind, x.grid, shape)

    def op(self, kind, inputs, outputs, options=None, **fields):
        """Inputs that are numbers or lists become int32 constants."""
        results = outputs if isinstance(outputs, list) else [outputs]
        inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
        op = schema.OperatorT()
        op.opcodeIndex = self.model.opcode(kind)
        op.inputs = [x.index if x else -1 for x in inputs]
        op.outputs = [y.index for y in results]
        if options:
            second = "2" if hasattr(schema.BuiltinOptions2, f"{options}Options") else ""
            table = getattr(schema, f"{options}OptionsT")()
            assert set(fields) <= set(vars(table))
            vars(table).update(fields)
            code = getattr(getattr(schema, f"BuiltinOptions{second}"), f"{options}Options")
            vars(op).update({f"builtinOptions{second}": table, f"builtinOptions{second}Type": code})
        for y in results:
            y.table.name = f"{kind}_{y.name}"
        self.table.operators.append(op)
        self.outputs += [y for y in results if y.kind not in ("resource", "variant")]
        return outputs

    def runs(self, count=2):
        return [[value.draw() for value in self.inputs] for _ in range(count)]


def new_graph(seed=""):
    return Model(seed).graph()
