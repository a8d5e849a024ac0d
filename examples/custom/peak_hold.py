"""A custom operator with options and state, in NumPy and in C.

mote run examples/custom/meter.masm LEVELS.npy --plugin examples/custom/peak_hold.py
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motevm import MoteError
from motevm.custom import Node, Operator, Plan, register


class PeakHold(Operator):
    """Its options are one little-endian int16: how far a peak falls at each run."""

    name = "PeakHold"
    c_symbol = "peak_hold"
    c_files = (Path(__file__).with_suffix(".c"),)

    def plan(self, node: Node) -> Plan:
        (x,) = node.inputs
        if x.dtype != np.int16 or len(node.options) != 2:
            raise MoteError("it takes int16, and two bytes of options")
        return Plan(outputs=[x], state_bytes=2 * math.prod(x.shape))

    def compute(
        self, node: Node, inputs: Sequence[np.ndarray], state: np.ndarray
    ) -> list[np.ndarray]:
        (levels,), fall = inputs, int.from_bytes(node.options, "little", signed=True)
        peaks = state.view(np.int16).reshape(levels.shape)
        peaks[...] = np.maximum(levels, peaks.astype(np.int32) - fall)
        return [peaks]


register(PeakHold())
