"""Prepares the weights, bias and rescale that the multiplying layers share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tflite import TensorType as TypeCode

from motevm import isa
from motevm.errors import MoteError, require
from motevm.formats.tflite import scales
from motevm.formats.tflite.node import Node
from motevm.isa import FLOAT32, INT8, INT16, INT32, Array, Rescale, Rounding, Tensor
from motevm.program import idioms


def stored_weights(node: Node, position: int, order: Sequence[int] | None = None) -> Tensor:
    """Weights in the smallest type that the file has them in, with their axes put in `order`."""
    weights = node.input(position)
    source = node.importer.dequantized.get(weights)
    if source and source.data is not None and _suits_float_layer(source, order):
        weights = source
    elif weights.data is None and (values := node.e.value(weights)) is not None:
        weights = isa.constant(values, weights.dtype, weights.name, weights.quantization)
    if order is None:
        return weights
    require(len(order) == weights.rank, f"{weights} must have rank {len(order)}")
    moved = idioms.transpose(node.e, weights, order)
    if moved is weights:
        return weights
    if quantization := weights.quantization:
        axis = order.index(quantization.axis) if len(quantization.scale) > 1 else 0
        quantization = replace(quantization, axis=axis)
    name = weights.name if moved.data is not None else f"{weights.name}/transposed"
    return node.e.label(moved, name, quantization)


def _suits_float_layer(source: Tensor, order: Sequence[int] | None) -> bool:
    if (quantization := source.quantization) is None:
        return source.dtype == isa.FLOAT16
    axes = range(source.rank) if order is None else order
    return (
        source.dtype in (INT8, isa.INT4)
        and not any(quantization.zero_point)
        and (len(quantization.scale) == 1 or quantization.axis == axes[_channel_axis(len(axes))])
    )


def _channel_axis(rank: int) -> int:
    return 0 if rank == 4 else -2


def channel_scales(weights: Tensor, axis: int) -> Array:
    """One scale, or one for each index along the axis of the output channels."""
    if (quantization := weights.quantization) is None:
        raise MoteError(f"{weights} has no scale")
    require(
        len(quantization.scale) == 1 or quantization.axis == axis % weights.rank,
        f"the scales of {weights} do not run along its output channels",
    )
    return np.array(quantization.scale)


def centred(weights: Tensor) -> Tensor:
    """Constant weights less their zero point, as int16 if int8 is too narrow for that."""
    if (quantization := weights.quantization) is None or not any(quantization.zero_point):
        return weights
    require(weights.dtype.size == 1, f"{weights} must have the zero point 0")
    shape = [-1 if axis == quantization.axis else 1 for axis in range(weights.rank)]
    values = weights.array - np.reshape(quantization.zero_point, shape)
    dtype = INT8 if np.array_equal(values, values.astype(np.int8)) else INT16
    quantization = replace(quantization, zero_point=(0,) * len(quantization.scale))
    return isa.constant(values, dtype, weights.name, quantization)


def constant_bias(node: Node, position: int) -> Tensor | None:
    if (bias := node.optional(position)) is None:
        return None
    return isa.constant(node.array(position).ravel(), bias.dtype, bias.name, bias.quantization)


def accumulator_rounding(node: Node, x: Tensor, bias: Tensor | None) -> Rounding:
    """Sums of int16 take 64 bits and a short multiplier, unless the bias is int32."""
    narrow = bias.dtype == INT32 if bias else node.option("quantized_bias_type") == TypeCode.INT32
    return Rounding.SHORT if x.dtype == INT16 and not narrow else Rounding.DOUBLE


def layer_fields(
    node: Node,
    x: Tensor,
    weights: Tensor,
    channel_axis: int,
    rounding: Rounding,
    single_precision: bool,
) -> dict[str, Any]:
    """The fields that a Conv, a TransposedConv and a MatMul have in common, but for the bias.

    With `single_precision`, the scales of x and the weights are multiplied as float32.
    """
    output = node.output
    if x.dtype == FLOAT32:
        fields: dict[str, Any] = {"finish": scales.clamped(output, node.clamp)}
        if weights.dtype == INT16:
            factors = channel_scales(weights, channel_axis).reshape(-1, *[1] * (weights.rank - 1))
            weights = isa.constant(weights.array * factors, FLOAT32, weights.name)
        elif weights.dtype.is_integer:
            fields["weight_scale"] = tuple(channel_scales(weights, channel_axis).tolist())
        return {"x": x, "weights": weights, **fields}
    source = scales.affine(x)
    product = source.scale * channel_scales(weights, channel_axis)
    if single_precision:
        product = product.astype(np.float32).astype(np.float64)
    rescale = Rescale.of(product / scales.affine(output).scale, rounding)
    return {
        "x": x,
        "weights": weights,
        "x_zero": source.zero,
        "dtype": None if output.dtype == x.dtype else output.dtype,
        "finish": scales.finish(output, rescale, node.clamp),
    }
