"""From amplitudes to features: subtract the noise, level the gain, and take the log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from motevm import abi
from motevm.errors import require
from motevm.externs.operands import inputs, length, option
from motevm.isa import Array
from motevm.isa.custom import Node, Operator, Plan, Spec

_GAIN_ENTRIES = 125
_ALONG = np.arange(130).clip(max=128) / 128
_BULGE = np.rint((np.log2(1 + _ALONG) - _ALONG) * 2**16).astype(np.int64)
_LOG_OF_2 = round(np.log(2) * 2**16)


class SubtractNoise(Operator):
    """Gives the signal less its running mean, and that mean, which is the state."""

    name = "SignalFilterBankSpectralSubtraction"
    c_symbol = "mote_signal_subtract_noise"

    def plan(self, node: Node) -> Plan:
        channels = length(inputs(node, "uint32")[0], "the input")
        option(node, "num_channels", channels, channels)
        options = abi.pack("mote_noise_options", _noise_options(node))
        return Plan([Spec("uint32", (channels,))] * 2, state_bytes=4 * channels, options=options)

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        (x,), o = inputs, _noise_options(node)
        noise = state.view(np.uint32)
        smoothing, memory = (np.resize(np.uint64(o[k]), len(x)) for k in ("smoothing", "memory"))
        fine = x << o["noise_bits"]
        noise[:] = (fine * smoothing + noise * memory) >> o["weight_bits"]
        taken = np.minimum(noise, fine)
        if o["clamps"]:
            noise[:] = taken
        least = (x.astype(np.uint64) * o["least_remaining"] >> o["weight_bits"]).astype(np.uint32)
        return [np.maximum((fine - taken) >> o["noise_bits"], least), noise.copy()]


def _noise_options(node: Node) -> dict[str, Any]:
    return {
        "smoothing": [option(node, f"{odd}smoothing") for odd in ("", "alternate_")],
        "memory": [option(node, f"{odd}one_minus_smoothing") for odd in ("", "alternate_")],
        "least_remaining": option(node, "min_signal_remaining"),
        "weight_bits": option(node, "spectral_subtraction_bits", 0, 31),
        "noise_bits": option(node, "smoothing_bits", 0, 31),
        "clamps": option(node, "clamping", 0, 1),
    }


class Pcan(Operator):
    """Per-channel amplitude normalisation: a gain that depends on the noise, then a soft floor."""

    name = "SignalPCAN"
    c_symbol = "mote_signal_pcan"

    def plan(self, node: Node) -> Plan:
        operands = inputs(node, "uint32", "uint32", "int16")
        channels, estimates, entries = (length(x, "each input") for x in operands)
        require(channels == estimates, f"{channels} channels have {estimates} noise estimates")
        require(entries >= _GAIN_ENTRIES, f"the gain table must have {_GAIN_ENTRIES} entries")
        options = abi.pack("mote_shift_options", {"shift": option(node, "snr_shift", 0, 31)})
        return Plan([Spec("uint32", (channels,))], options=options)

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        x, noise, table = inputs
        octave, along = _octaves(np.maximum(noise, 2), 10)
        level, slope, bend = (table[4 * octave - 2 + i].astype(np.int64) for i in range(3))
        curve = level + (((slope * 32 + bend * along // 32) * along + 2**14) >> 15)
        gain = np.where(noise > 2, curve, table[np.minimum(noise, 2)]).astype(np.int16)
        product = x.astype(np.uint64) * gain.astype(np.uint32)
        ratio = (product >> option(node, "snr_shift")).astype(np.uint32)
        return [np.where(ratio < 2 * 2**12, ratio**2 >> 20, (ratio >> 6) - 2**6)]


class Log(Operator):
    name = "SignalFilterBankLog"
    c_symbol = "mote_signal_log"

    def plan(self, node: Node) -> Plan:
        channels = length(inputs(node, "uint32")[0], "the input")
        fields = {
            "shift": option(node, "input_correction_bits", 0, 31),
            "scale": option(node, "output_scale"),
            "bulge": _BULGE,
        }
        return Plan([Spec("int16", (channels,))], options=abi.pack("mote_log_options", fields))

    def compute(self, node: Node, inputs: Sequence[Array], state: Array) -> Sequence[Array]:
        x = inputs[0] << option(node, "input_correction_bits")
        octave, along = _octaves(np.maximum(x, 1), 16)
        segment, rest = np.divmod(along, 512)
        binary = octave * 2**16 + along + _BULGE[segment] + np.diff(_BULGE)[segment] * rest // 2**16
        natural = (binary * _LOG_OF_2 + 2**15) // 2**16
        scaled = (natural * option(node, "output_scale") + 2**15) % 2**32 // 2**16
        return [np.minimum(scaled, 32767).astype(np.int16)]


def _octaves(x: Array, bits: int) -> tuple[Array, Array]:
    """For x = 2^octave * (1 + fraction): the octave, and the fraction's first bits."""
    mantissa, exponent = np.frexp(x.astype(np.float64))
    return exponent.astype(np.int64) - 1, ((2 * mantissa - 1) * 2**bits).astype(np.int64)
