"""Random convolutions, products, pools, resizes and recurrent layers."""

import numpy as np

from tflite_import.cases import case
from tflite_import.graphs import NO_ACTIVATION, SAME, TANH, VALID


def activation(g):
    return g.integer(0, 3)


def weights_for(g, x, shape, axis=0, kind=None, per_channel=None):
    """Random weights, scaled so that the outputs mostly stay within -4..4."""
    reach = 1.5 / np.sqrt(np.prod(shape) / shape[axis])
    kind = kind or {"i16": "i8"}.get(x.kind, x.kind)
    if kind in ("f32", "f16"):
        return g.constant(g.random(shape, kind, -reach, reach), kind)
    if kind == "u8":
        return g.constant(g.random(shape, kind), kind, g.grid(kind, reach))
    most = 7 if kind == "int4" else 127
    count = shape[axis] if (g.flag() if per_channel is None else per_channel) else 1
    scales = reach / most * g.rng.uniform(0.5, 1.5, count)
    return g.constant(g.random(shape, "i8", -most, most), kind, (scales, 0), axis)


def bias_for(g, x, weights, channels, kind=None):
    if x.kind == "f32":
        return g.constant(g.random([channels], "f32", -1, 1), "f32")
    scales = x.grid[0] * np.array(weights.table.quantization.scale)
    kind = kind or ("i64" if x.kind == "i16" else "i32")
    return g.constant(g.rng.uniform(-1, 1, channels) / scales, kind, (scales, 0))


def window(g):
    return {
        "padding": g.choice(SAME, VALID),
        "strideH": g.integer(1, 3),
        "strideW": g.integer(1, 3),
    }


def convolve(g, x, channels, kernel, depthwise=False, groups=1, weights=None, bias=True, **options):
    inputs = x.shape[3]
    shape = (1, *kernel, channels) if depthwise else (channels, *kernel, inputs // groups)
    w = weights_for(g, x, shape, 3 if depthwise else 0, weights)
    operands = [x, w, bias_for(g, x, w, channels)] if bias else [x, w]
    options = {"strideH": 1, "strideW": 1, **options}
    size = [
        -(-(n - (options.get("padding", SAME) == VALID) * (k - 1) * d) // options[f"stride{side}"])
        for n, k, side in zip(x.shape[1:3], kernel, "HW", strict=True)
        for d in [options.get(f"dilation{side}Factor", 1)]
    ]
    y = g.result(x.kind, g.grid(x.kind), (x.shape[0], *size, channels))
    if depthwise:
        options["depthMultiplier"] = channels // inputs
        return g.op("DEPTHWISE_CONV_2D", operands, y, "DepthwiseConv2D", **options)
    return g.op("CONV_2D", operands, y, "Conv2D", **options)


@case("CONV_2D DEPTHWISE_CONV_2D", micro="f32 i8 i16", litert="u8")
def convolution(g, kind, t):
    depthwise, inputs = kind != "CONV_2D", g.integer(1, 9)
    x = g.input((g.integer(1, 2), *g.shape(2, 7, 11), inputs), t)
    channels = inputs * g.integer(1, 3) if depthwise else g.integer(1, 11)
    options = {f"dilation{side}Factor": g.integer(1, 2) for side in "HW"} | window(g)
    weights = g.choice("i8", "int4") if t == "i8" else None
    options |= {"bias": t == "u8" or g.flag(), "fusedActivationFunction": activation(g)}
    convolve(g, x, channels, g.shape(2, 1, 4), depthwise, weights=weights, **options)


def transposed_convolve(g, x, channels, kernel, bias=True, **options):
    w = weights_for(g, x, (channels, *kernel, x.shape[3]))
    strides = options["strideH"], options["strideW"]
    size = [
        n * s if options["padding"] == SAME else (n - 1) * s + k
        for n, s, k in zip(x.shape[1:3], strides, kernel, strict=True)
    ]
    shape = (x.shape[0], *size, channels)
    operands = [shape, w, x, *([bias_for(g, x, w, channels)] if bias else [])]
    y = g.result(x.kind, g.grid(x.kind), shape)
    return g.op("TRANSPOSE_CONV", operands, y, "TransposeConv", **options)


@case("TRANSPOSE_CONV", micro="f32 i8 i16", litert="u8")
def transposed_convolution(g, kind, t):
    x, options = g.input(g.shape(4), t), window(g) | {"fusedActivationFunction": activation(g)}
    transposed_convolve(g, x, g.integer(1, 7), g.shape(2, 1, 4), g.flag(), **options)


def dense(g, x, channels, w=None, bias=True, keep=False, activation=NO_ACTIVATION):
    w = w or weights_for(g, x, (channels, x.shape[-1]))
    bias_kind = g.choice("i32", "i64") if x.kind == "i16" else None
    b = bias_for(g, x, w, channels, bias_kind) if bias else None
    rows = x.shape[:-1] if keep else (int(np.prod(x.shape)) // w.shape[1],)
    y = g.result(x.kind, g.grid(x.kind), (*rows, channels))
    options = {"keepNumDims": keep, "fusedActivationFunction": activation}
    return g.op("FULLY_CONNECTED", [x, w, b], y, "FullyConnected", **options)


@case("FULLY_CONNECTED", micro="f32 i8 i16", litert="u8")
def fully_connected(g, kind, t):
    x, channels = g.input((*g.shape(g.integer(1, 3), 1, 3), g.integer(1, 40)), t), g.integer(1, 19)
    packed = t == "i8" and g.flag()
    w = weights_for(g, x, (channels, x.shape[-1]), 0, "int4", False) if packed else None
    dense(g, x, channels, w, g.flag(), g.flag(), activation(g))


@case("BATCH_MATMUL", micro="f32 i8 i16")
def batch_matmul(g, kind, t):
    (rows, depth, columns), batch = g.shape(3, 1, 9), g.shape(g.integer(0, 2), 2, 3)
    adjoint = {"adjX": g.flag(), "adjY": g.flag()}
    left, right = ([g.choice(1, n) for n in batch[g.integer(0, 1) :]] for _ in range(2))
    a = g.input((*left, *((depth, rows) if adjoint["adjX"] else (rows, depth))), t)
    shape = (*right, *((columns, depth) if adjoint["adjY"] else (depth, columns)))
    b = g.input(shape, t) if g.flag() else g.constant(g.random(shape, t), t, g.grid(t))
    g.op(kind, [a, b], g.result(t, g.grid(t, 30)), "BatchMatMul", **adjoint)


@case("AVERAGE_POOL_2D MAX_POOL_2D", micro="f32 i8 i16", litert="u8")
@case("L2_POOL_2D", micro="f32")
def pool(g, kind, t):
    x = g.input((g.integer(1, 3), *g.shape(2, 4, 9), g.integer(1, 9)), t)
    options = {"filterHeight": g.integer(1, 4), "filterWidth": g.integer(1, 4)} | window(g)
    g.op(kind, [x], g.like(x), "Pool2D", fusedActivationFunction=activation(g), **options)


@case("RESIZE_BILINEAR", micro="f32 i8", litert="i16", real="u8")
@case("RESIZE_NEAREST_NEIGHBOR", micro="f32 i8 i16", litert="u8")
def resize(g, kind, t):
    x = g.input((g.integer(1, 2), *g.shape(2, 1, 14), g.integer(1, 3)), t)
    options = g.choice({}, {"alignCorners": True}, {"halfPixelCenters": True})
    name = "ResizeBilinear" if kind == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    g.op(kind, [x, g.shape(2, 1, 30)], g.like(x), name, **options)


def lstm(g, t, weights=None, coupled=False, peepholes=False, projection=0, layer_norm=False):
    (batch, steps), (depth, units) = g.shape(2, 1, 4), g.shape(2, 2, 11)
    time_major, width = g.flag(), projection or units
    x = g.input((steps, batch, depth) if time_major else (batch, steps, depth), t)
    hidden = g.variable((batch, width), t, g.grid(t, 1))
    cell_kind, cell_grid = ("f32", None) if t == "f32" else ("i16", (2.0 ** g.integer(-14, -10), 0))
    cell = g.variable((batch, units), cell_kind, cell_grid)

    def per_gate(make, present=True, count=4):
        return [make(i) if present and (i or not coupled) else None for i in range(count)]

    def matrix(*shape):
        return weights_for(g, x, shape, kind=weights, per_channel=False)

    def vector(size):
        return g.constant(g.random([size], "f32", -1, 1), "f32")

    direct = per_gate(lambda _: matrix(units, depth))
    operands = [x, *direct, *per_gate(lambda _: matrix(units, width))]
    operands += per_gate(lambda _: vector(units), peepholes, 3)
    operands += per_gate(lambda i: bias_for(g, x, direct[i], units))
    operands += [matrix(width, units), vector(width)] if projection else [None, None]
    operands += [hidden, cell, *per_gate(lambda _: vector(units), layer_norm)]
    options = {"cellClip": g.choice(0, 0.7, 10), "projClip": 0.5, "timeMajor": time_major}
    y, name = g.like(hidden, (*x.shape[:2], width)), "UnidirectionalSequenceLSTM"
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, y, name, fusedActivationFunction=TANH, **options)


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", micro="f32 i8 i16")
def sequence_lstm(g, kind, t):
    lstm(g, t)


@case("SVDF", micro="f32 i8")
def svdf(g, kind, t):
    (batch, rank), (depth, units, memory) = g.shape(2, 1, 3), g.shape(3, 1, 8)
    x, filters = g.input((batch, depth), t), rank * units
    inner = g.choice("i8", "i16") if t == "i8" else t
    grids = [g.grid(inner, reach) and (g.grid(inner, reach)[0], 0) for reach in (8, 0.3)]
    state = g.variable((batch, filters * memory), inner, grids[0])
    limit = {"f32": 1, "i8": 127, "i16": 2000}[inner]
    time = g.constant(g.random((filters, memory), inner, -limit, limit), inner, grids[1])
    features = weights_for(g, x, (filters, depth), per_channel=False)
    bias = bias_for(g, state, time, units, "i32")
    y = g.result(t, g.grid(t), (batch, units))
    options = {"rank": rank, "fusedActivationFunction": activation(g) if t == "f32" else 0}
    g.op(kind, [x, features, time, bias, state], y, "SVDF", **options)
