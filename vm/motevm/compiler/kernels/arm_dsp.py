"""Packs weights for csrc/kernels/arm_dsp, whose sources explain the layouts."""

from __future__ import annotations

import numpy as np

from motevm import abi
from motevm.compiler.kernels.channels import FastChannels, blocks_of, joined
from motevm.isa import Array


def pack_gemm(layer: FastChannels) -> bytes | None:
    tiles = abi.tiles("arm_dsp")
    channels = layer.in_whole_blocks(tiles["GEMM_CHANNELS"])
    upper = channels.weights[1::2]
    # The upper channel of a pair keeps only 24 bits of its sum, and its byte lends to the lower.
    borrows_too_much = (upper == -128) & (channels.weights[::2] < 0)
    if borrows_too_much.any() or 128 * np.abs(upper).sum(1).max() >= 2**23:
        return None
    pairs = 256 * upper + channels.weights[::2]
    quads = blocks_of(pairs, 2, tiles["GEMM_DEPTH"])  # [block, pair, quad, k]
    # SXTB16 widens a word's bytes 0 and 2 together, then 1 and 3.
    words = quads.reshape(*quads.shape[:3], 2, 2).transpose(0, 2, 4, 1, 3)
    constants = np.stack([2 * channels.bias, channels.multiplier, channels.rounding], 1)
    return joined(len(words), (words, "<i2"), (constants, "<i4"), (channels.right_shift, "u1"))


def pack_depthwise(layer: FastChannels) -> bytes:
    size = abi.tiles("arm_dsp")["DEPTHWISE_CHANNELS"]
    channels = layer.in_overlapping_blocks(size)
    weights = 2 * blocks_of(channels.weights, size)  # [block, channel, tap]
    count, odd = len(weights), weights.shape[2] % 2
    pairs: Array = weights[..., odd:].reshape(count, size, -1, 2).swapaxes(1, 2)
    constants = np.stack([channels.multiplier, channels.rounding], 1)
    return joined(
        count,
        (2 * channels.bias, "<i4"),
        (np.hstack([weights[..., :odd].reshape(count, -1), pairs.reshape(count, -1)]), "<i2"),
        (constants, "<i4"),
        (channels.right_shift, "u1"),
    )
