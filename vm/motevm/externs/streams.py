"""Operators that carry samples from one run to the next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from motevm import abi
from motevm.errors import require
from motevm.externs.operands import inputs, length, option, rows
from motevm.isa import Array
from motevm.isa.custom import Node, Operator, Plan, Spec

_COUNTER_BYTES = 4
_VALID = Spec("bool", ())


@dataclass(frozen=True)
class _Stream:
    """As mote_stream_options. The state is a count of steps, and then the kept samples."""

    rows: int
    steps: int
    step: int
    size: int
    kept: int
    first: int = 1
    period: int = 1

    def plan(self, *outputs: Spec, variant: str = "") -> Plan:
        state = _COUNTER_BYTES + self.rows * self.kept * outputs[0].dtype.itemsize
        require(state < 2**31, "it would keep too many samples")
        options = abi.pack("mote_stream_options", asdict(self))
        return Plan(outputs, state_bytes=state, options=options, variant=variant)

    def memory(self, state: Array, like: Array) -> tuple[Array, Array]:
        counter, samples = np.split(state, [_COUNTER_BYTES])
        return counter.view(np.uint32), samples.view(like.dtype).reshape(self.rows, self.kept)

    def frames(self, x: Array, state: Array) -> tuple[Array, Array]:
        """[rows, steps, size], with zeros where no frame is due; and whether all were."""
        counter, kept = self.memory(state, x)
        samples = np.hstack([kept, x.reshape(self.rows, -1)])
        kept[:] = samples[:, self.steps * self.step :]
        beyond_first = int(counter[0]) + np.arange(1, self.steps + 1) - self.first
        due = (beyond_first >= 0) & (beyond_first % self.period == 0)
        counter[0] = self.first + min(beyond_first[-1], beyond_first[-1] % self.period)
        positions = self.step * np.arange(self.steps)[:, None] + np.arange(self.size)
        return samples[:, positions] * due[:, None], np.array(due.all())


class Framer(Operator):
    """Cuts a stream into frames that overlap."""

    name = "SignalFramer"
    c_symbol = "mote_signal_framer"

    def _stream(self, node: Node) -> _Stream:
        outer, samples = rows(inputs(node, "int16")[0])
        step = option(node, "frame_step", 1)
        require(samples % step == 0, f"{samples} samples are not a whole number of steps of {step}")
        starts_full = option(node, "prefill", 0, 1)
        size = option(node, "frame_size", step if starts_full else 1)
        first = 1 if starts_full else -(-size // step)
        kept = size - step if starts_full else (first - 1) * step
        return _Stream(math.prod(outer), samples // step, step, size, kept, first)

    def plan(self, node: Node) -> Plan:
        s = self._stream(node)
        return s.plan(Spec("int16", (*node.inputs[0].shape[:-1], s.steps, s.size)), _VALID)

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        frames, valid = self._stream(node).frames(inputs[0], state)
        return [frames.reshape(inputs[0].shape[:-1] + frames.shape[1:]), valid]


class Stacker(Operator):
    """Joins a frame of features to its neighbours in time. The first stands in for those before."""

    name = "SignalStacker"
    c_symbol = "mote_signal_stacker"

    def _stream(self, node: Node) -> _Stream:
        channels = length(inputs(node, "int16")[0], "the input")
        option(node, "num_channels", channels, channels)
        left, right = (option(node, f"stacker_{side}_context") for side in ("left", "right"))
        period = option(node, "stacker_step", 1, left + right + 1)
        kept = (left + right) * channels
        return _Stream(1, 1, channels, kept + channels, kept, right + 1, period)

    def plan(self, node: Node) -> Plan:
        s = self._stream(node)
        return s.plan(Spec("int16", (s.size,)), _VALID)

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        s, (x,) = self._stream(node), inputs
        counter, kept = s.memory(state, x)
        if counter[0] == 0:
            kept[:] = np.resize(x, s.kept)
        frames, valid = s.frames(x, state)
        return [frames.ravel(), valid]


class Delay(Operator):
    name = "SignalDelay"
    c_symbol = "mote_signal_delay"

    def _stream(self, node: Node) -> _Stream:
        outer, samples = rows(inputs(node, "int16")[0])
        return _Stream(math.prod(outer), 1, samples, samples, option(node, "delay_length"))

    def plan(self, node: Node) -> Plan:
        return self._stream(node).plan(Spec("int16", node.inputs[0].shape))

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        return [self._stream(node).frames(inputs[0], state)[0].reshape(inputs[0].shape)]


class OverlapAdd(Operator):
    """Joins frames into a stream. Integers saturate after each frame."""

    name = "SignalOverlapAdd"
    c_symbol = "mote_signal_overlap_add"

    def _stream(self, node: Node) -> _Stream:
        (x,) = inputs(node, "int16 or float32")
        require(len(x.shape) >= 2, "its input must have axes of frames and of samples")
        *outer, frames, size = x.shape
        step = option(node, "frame_step", 1, size)
        return _Stream(math.prod(outer), frames, step, size, size - step)

    def plan(self, node: Node) -> Plan:
        s, (x,) = self._stream(node), node.inputs
        return s.plan(Spec(x.dtype, (*x.shape[:-2], s.steps * s.step)), variant=x.dtype.name)

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        s, (x,) = self._stream(node), inputs
        _, kept = s.memory(state, x)
        done = s.steps * s.step
        sums = np.pad(kept, ((0, 0), (0, done)))
        for i, frame in enumerate(x.reshape(s.rows, s.steps, s.size).swapaxes(0, 1)):
            span = sums[:, i * s.step :][:, : s.size]
            total = span.astype(np.float32) + frame
            span[:] = total.clip(-32768, 32767) if x.dtype == np.int16 else total
        kept[:] = sums[:, done:]
        return [sums[:, :done].reshape(*x.shape[:-2], done)]
