"""From the energy of each frequency to the amplitude of each channel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from motevm.errors import require
from motevm.externs.operands import inputs, length, option
from motevm.isa import Array
from motevm.isa.custom import Node, Operator, Plan, Spec


class FilterBank(Operator):
    """Triangular filters. Each rises over one band of frequencies, and falls over the next."""

    name = "SignalFilterBank"
    c_symbol = "mote_signal_filter_bank"

    def plan(self, node: Node) -> Plan:
        sizes = [length(x, "each input") for x in inputs(node, "uint32", *["int16"] * 5)]
        channels = option(node, "num_channels", 1)
        require(min(sizes[3:]) > channels, f"{channels} channels need {channels + 1} bands")
        return Plan([Spec("uint64", (channels,))], options=b"")

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        energies, falling, rising, *tables = (x.astype(np.int64) for x in inputs)
        bands = np.stack([table[: option(node, "num_channels") + 1] for table in tables], axis=1)
        sums = np.zeros(len(bands) + 1, np.int64)
        for band, (first_bin, first, width) in enumerate(bands):
            require(
                min(first_bin, first, width) >= 0
                and first_bin <= len(energies)
                and first + width <= min(len(falling), len(rising)),
                f"band {band} is out of range of the spectrum or the weights",
            )
            part = energies[first_bin : first_bin + width]
            sums[band : band + 2] += [part @ w[first:][: len(part)] for w in (falling, rising)]
        return [sums[1:-1].astype(np.uint64)]


class SquareRoot(Operator):
    """Also shifts right, to undo SignalFftAutoScale."""

    name = "SignalFilterBankSquareRoot"
    c_symbol = "mote_signal_square_root"

    def plan(self, node: Node) -> Plan:
        x, bits = inputs(node, "uint64", "int32")
        require(math.prod(bits.shape) == 1, "its shift must be one number")
        return Plan([Spec("uint32", (length(x, "the input"),))], options=b"")

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        bits = inputs[1].item()
        require(0 <= bits < 32, f"a shift of {bits} is out of range")
        return [np.array([_nearest_root(x) >> bits for x in inputs[0].tolist()], np.uint32)]


def _nearest_root(x: int) -> int:
    return min((math.isqrt(4 * x) + 1) // 2, 2**16 - 1 if x < 2**32 else 2**32 - 1)
