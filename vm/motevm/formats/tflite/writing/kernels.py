"""The operators that the writer uses: the types that LiteRT has for each, and their versions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from motevm.errors import require
from motevm.isa import INT4, INT16, Tensor

# For each type of the main operand, the operator version that brought it, if not the first.
# A later mention of a type overrides an earlier one.
_NUMBERS = "float32 int8:2 uint8 int32 int64"
_PLAIN = "float32 int8 uint8 int16 int32 int64 bool complex64"
_REALS = "float32 int8:2 uint8 int16:3"
_ROWS = {
    "ABS": "float32 int8:2 int16:3",
    "ADD": "float32 int8:2 int16:3 int32 int64:4",
    "ARG_MAX ARG_MIN": "float32 int8:2 uint8 int32 bool:3",
    "CEIL COS FLOOR RFFT2D ROUND SIGN SIN": "float32",
    "AVERAGE_POOL_2D MAX_POOL_2D LOGISTIC RELU RELU6 RSQRT SOFTMAX TANH": _REALS,
    "BATCH_MATMUL": "float32 int8:2 int16:3",
    "BITWISE_XOR RIGHT_SHIFT RANGE": "int32",
    "BROADCAST_TO": f"{_PLAIN} int8:3 int16:3 float16 uint32 uint64",
    "CAST": f"{_PLAIN} int8:3 float16:5 uint32:2",
    "COMPLEX_ABS IMAG REAL": "complex64",
    "CONCATENATION": f"{_NUMBERS} int16:3 bool float16 uint32:4",
    "CONV_2D": "float32 int8:3 uint8 int16:4",
    "DEPTHWISE_CONV_2D": "float32 int8:3 uint8 int16:5",
    "DEQUANTIZE": "int8:2 uint8 int16:3 float16:3",
    "DIV": "float32 int8 int32",
    "DYNAMIC_UPDATE_SLICE": f"{_PLAIN} int16:4 float16:3",
    "ELU HARD_SWISH PRELU": "float32 int8",
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL": f"{_NUMBERS} bool",
    "EXP LOG SQRT": "float32 int8:2 int16:2",
    "FLOOR_DIV": "float32:2 int32",
    "FLOOR_MOD NEG": "float32 int32 int64",
    "FULLY_CONNECTED": "float32 int8:4 int16:7",
    "GATHER": f"{_NUMBERS} int16:4 bool:3 float16 string",
    "GELU L2_NORMALIZATION LOG_SOFTMAX": "float32 int8:2",
    "LEAKY_RELU": "float32 int8 int16:2",
    "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY": "bool",
    "MAXIMUM MINIMUM": f"{_NUMBERS} int16:4",
    "MEAN REDUCE_MAX REDUCE_MIN TOPK_V2": f"{_NUMBERS} int16:3",
    "MUL": "float32 int8:3 int16:4 int32 int64:5 complex64:6",
    "PAD PADV2": f"{_NUMBERS} int16:3 bool:5",
    "POW": "float32 int32",
    "QUANTIZE": "float32 int8 uint8 int16 int32",
    "REDUCE_PROD": "float32 int32 int64",
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": "float32 int8:2 uint8 int16:4",
    "SELECT_V2": f"{_PLAIN} float16 uint32:2",
    "SLICE": f"{_NUMBERS} int16:4 bool complex64 float16 string:3 uint32:6",
    "SQUARED_DIFFERENCE": "float32 int8:2",
    "STRIDED_SLICE": f"{_NUMBERS} int16 bool:3 complex64 float16 string:5 uint32:7",
    "SUB": "float32 int8:2 int16:5 int32 int64:4",
    "SUM": f"{_NUMBERS} int16",
    "SVDF": "int8:3",
    "TRANSPOSE": f"{_NUMBERS} int16:5 bool:3 complex64 float16",
    "TRANSPOSE_CONV": "float32:3 int8:3 uint8:3 int16:3",
}
_VERSIONS = {
    kind: {name: int(first or 1) for name, _, first in (t.partition(":") for t in types.split())}
    for kinds, types in _ROWS.items()
    for kind in kinds.split()
}
_MAIN_OPERAND = {"SELECT_V2": 1, "TRANSPOSE_CONV": 2}
MOST_SLICED_AXES = 5
_MOST_AXES = {"BATCH_MATMUL": 5}
_WITH_FIVE_AXES = {
    "DIV": 2,
    "MAXIMUM": 3,
    "MINIMUM": 3,
    "PAD": 4,
    "PADV2": 4,
    "SLICE": 5,
    "STRIDED_SLICE": 4,
    "SUB": 3,
    "TRANSPOSE": 4,
}
_WITH_INT4_WEIGHTS = {"CONV_2D": 7, "DEPTHWISE_CONV_2D": 7, "FULLY_CONNECTED": 10}
_WITH_BIAS_TYPE = {"CONV_2D": 8, "FULLY_CONNECTED": 11}
_SHARED_TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm",
    "MAX_POOL_2D": "Pool2D",
    "MEAN": "Reducer",
    "SUM": "Reducer",
    "SVDF": "SVDF",
}


def options_table(kind: str) -> str:
    usual = "Reducer" if kind.startswith("REDUCE_") else kind.title().replace("_", "")
    return f"{_SHARED_TABLES.get(kind, usual)}Options"


def has_kernel(kind: str, x: Tensor) -> bool:
    return x.dtype.name in _VERSIONS[kind]


def version_of(
    kind: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], options: Mapping[str, Any]
) -> int:
    """The oldest version of the operator that does this. It refuses what no version does."""
    if kind not in _VERSIONS:  # control, state and RESHAPE, which take any type
        return 1
    x, y, rank = inputs[_MAIN_OPERAND.get(kind, 0)], outputs[0], max(x.rank for x in inputs)
    require(has_kernel(kind, x), f"{kind} does not take {x.dtype.name}")
    require(kind != "CAST" or has_kernel(kind, y), f"CAST does not give {y.dtype.name}")
    require(rank <= _MOST_AXES.get(kind, rank), f"{kind} does not take {rank} axes")
    dilation = max(options.get(f"dilation_{side}_factor", 1) for side in "hw")
    features = [
        (True, _VERSIONS[kind][x.dtype.name]),
        (rank > 4, _WITH_FIVE_AXES.get(kind, 1)),
        (any(weights.dtype == INT4 for weights in inputs), _WITH_INT4_WEIGHTS.get(kind, 1)),
        (options.get("quantized_bias_type"), _WITH_BIAS_TYPE.get(kind, 1)),
        (options.get("keep_num_dims"), 5),
        (options.get("half_pixel_centers"), 3),
        (kind == "BROADCAST_TO", 2),  # its first version was withdrawn
        (kind == "CAST", _VERSIONS["CAST"].get(y.dtype.name, 1)),
        (kind == "CONV_2D" and x.shape[3] != inputs[1].shape[3], 6),
        (kind == "DEPTHWISE_CONV_2D" and dilation > 1, 2),
        (kind == "QUANTIZE" and y.dtype == INT16, 2),
        (kind == "RESIZE_NEAREST_NEIGHBOR" and options["align_corners"], 3),
        (kind == "TRANSPOSE" and rank > 5, 6),
        (kind == "TRANSPOSE_CONV" and options["fused_activation_function"], 4),
    ]
    return max(version for is_used, version in features if is_used)
