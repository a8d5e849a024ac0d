"""Chooses a layer's kernel, and packs its weights for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from motevm import abi, isa
from motevm.compiler.kernels import Family, FastChannels, blocks_of, fast_channels
from motevm.compiler.lowering import parameters
from motevm.compiler.steps import Ref, stored
from motevm.isa import FLOAT16, FLOAT32, INT8, INT16, Array, DType, Finish, Rescale, Rounding

_BLOCK = 4  # output channels in a block of the general kernels

Layer = isa.Conv | isa.TransposedConv | isa.MatMul


@dataclass(frozen=True)
class Filters:
    """Some output channels of a layer, with weights as [channels, depth] in the kernel's order."""

    weights: Array
    bias: Array
    scale: Array
    finish: Finish
    x_zero: int
    x_dtype: DType
    y_dtype: DType
    is_wide: bool

    @staticmethod
    def of(op: Layer, weights: Array, channels: slice = slice(None)) -> Filters:
        """`weights` is some or all of the layer's taps: [outputs, height, width, inputs]."""
        count, finish = len(weights), op.finish

        def each(values: Array | tuple[float, ...]) -> Array:
            return np.broadcast_to(values, count)[channels]

        if scaling := finish.rescale:
            multiplier, shift = (
                tuple(each(side).tolist()) for side in (scaling.multiplier, scaling.shift)
            )
            finish = Finish(
                Rescale(multiplier, shift, scaling.rounding),
                finish.zero_point,
                finish.low,
                finish.high,
            )
        return Filters(
            weights[channels].transpose(0, 2, 1, 3).reshape(-1, weights[0].size),
            each(op.bias.array if op.bias else (0,)),
            each(op.weight_scale or (1,)),
            finish,
            op.x_zero,
            op.x.dtype,
            op.dtype or op.x.dtype,
            op.is_wide,
        )

    @property
    def folded_bias(self) -> Array:
        """The bias with the input's zero point taken in, so that kernels multiply raw inputs."""
        return np.asarray(self.bias.astype(np.int64) - self.x_zero * self.weights.sum(1, np.int64))

    @property
    def has_byte_weights(self) -> bool:
        return bool(np.array_equal(self.weights.astype(np.int8), self.weights))

    @property
    def rounds_once(self) -> bool:
        return bool(self.finish.rescale and self.finish.rescale.rounding is Rounding.SINGLE)

    def fast(self, result_bytes: int = 1) -> FastChannels | None:
        finish, dtype = self.finish, self.y_dtype
        if self.x_dtype != INT8 or dtype.size > result_bytes or not self.has_byte_weights:
            return None
        if dtype == INT16 and (
            self.rounds_once or finish.zero_point or finish.limits(dtype) != dtype.limits
        ):
            return None
        return fast_channels(self.weights, self.folded_bias, finish, dtype)


@dataclass(frozen=True)
class Packed:
    opcode: str
    weights: Ref
    parameters: Ref
    depth_step: int = 1
    panel_bytes: int = 0  # for each step of depth
    rows: int = 4  # that the kernel takes at once


def _range(filters: Filters) -> Ref:
    fields = parameters.range_fields(filters.finish, INT8)
    return parameters.block("mote_range", rounds_once=filters.rounds_once, **fields)


def _finish(filters: Filters) -> Ref:
    return stored(
        abi.pack("mote_finish", parameters.finish_fields(filters.finish, filters.y_dtype))
    )


def _side_by_side(*parts: Array) -> Ref:
    """Join each block's parts, and pad the block to 8 bytes."""
    rows = np.hstack(
        [np.ascontiguousarray(part).reshape(len(part), -1).view(np.uint8) for part in parts]
    )
    return stored(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).tobytes())


def pack_dense(filters: Filters, family: Family, is_vector: bool = False) -> Packed:
    tiles, weights = family.tiles, filters.weights
    if filters.x_dtype == FLOAT32:
        suffix = {FLOAT32.numpy: "", FLOAT16.numpy: "_W16", INT8.numpy: "_W8"}[weights.dtype]
        lanes, rows = tiles["LANES"], tiles["FLOAT_ROWS"]
        bias, scale = (
            blocks_of(side.astype("<f4"), lanes) for side in (filters.bias, filters.scale)
        )
        packed = _side_by_side(bias, scale, blocks_of(weights, lanes).swapaxes(1, 2))
        return Packed(f"CONV_F32{suffix}", packed, parameters.clamp(filters.finish), rows=rows)
    fast = filters.fast(tiles["GEMV_RESULT_BYTES"] if is_vector else 1)
    if fast and (data := family.pack_gemm(fast)):
        if is_vector:
            sizes = (tiles["GEMM_DEPTH"], tiles["GEMV_PANEL_BYTES"], 1)
            return Packed("MATVEC_S8", stored(data), _range(filters), *sizes)
        sizes = (tiles["GEMM_DEPTH"], tiles["GEMM_PANEL_BYTES"], tiles["GEMM_ROWS"])
        return Packed("CONV_S8", stored(data), _range(filters), *sizes)
    header = blocks_of(parameters.channels(filters.folded_bias, filters.finish), _BLOCK)
    # The int8 kernel sums in 32 bits, so it serves only layers that are defined to.
    if filters.has_byte_weights and (filters.x_dtype == INT16 or not filters.is_wide):
        step = tiles["DOT_DEPTH"]
        body = blocks_of(weights.astype(np.int8), _BLOCK, step).swapaxes(1, 2)
        opcode = "CONV_S16" if filters.x_dtype == INT16 else "CONV_S8_ANY"
        return Packed(opcode, _side_by_side(header, body), _finish(filters), step)
    body = blocks_of(weights.astype("<i2"), _BLOCK).swapaxes(1, 2)
    opcode = "CONV_S16_W16" if filters.x_dtype == INT16 else "CONV_S8_W16"
    return Packed(opcode, _side_by_side(header, body), _finish(filters))


def pack_depthwise(filters: Filters, family: Family) -> Packed:
    if filters.x_dtype == FLOAT32:
        real = filters.weights.astype(np.float32) * filters.scale.astype(np.float32)[:, None]
        table = np.vstack([filters.bias, real.T]).astype("<f4")
        return Packed("DEPTHWISE_F32", stored(table.tobytes()), parameters.clamp(filters.finish))
    if len(filters.bias) >= family.tiles["DEPTHWISE_LEAST"] and (fast := filters.fast()):
        return Packed("DEPTHWISE_S8", stored(family.pack_depthwise(fast)), _range(filters))
    header = parameters.channels(filters.folded_bias, filters.finish)
    data = header.tobytes() + filters.weights.astype("<i2").tobytes()
    return Packed("DEPTHWISE_INT", stored(data), _finish(filters))
