"""Sound files, for models that take raw audio."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from motevm.cli.inputs.reading import Reading, Sample, listed
from motevm.cli.inputs.tables import choose_columns
from motevm.cli.inputs.values import normalised, real_range
from motevm.cli.inputs.windows import Recording, Window, cut, find_window
from motevm.errors import MoteError, require
from motevm.files import read_file
from motevm.isa import Array
from motevm.isa.extents import show_shape
from motevm.program import Port


def read_sound(port: Port, path: Path, reading: Reading) -> list[Sample]:
    steps, rate = _at_the_models_rate(*_decoded(read_file(path)), reading)
    if reading.columns:
        steps = steps[:, choose_columns(reading.columns, [""] * steps.shape[1])]
    steps, window = _in_the_inputs_channels(port, steps, reading)
    hint = "" if reading.rate else " (--rate resamples)"
    recording = Recording(
        path,
        steps,
        lambda padded: _scaled(port, normalised(padded, reading)),
        f"{len(steps):,} samples at {rate:,} Hz{hint}",
        lambda step: f"{step / rate:.3f} s",
    )
    return cut(port, recording, window, reading)


def _decoded(content: bytes) -> tuple[Array, int]:
    """Values from -1 to 1 as [time, channels], and their rate."""
    import soundfile  # here, so that other commands do not wait for its C library

    try:
        steps, rate = soundfile.read(io.BytesIO(content), always_2d=True)
    except soundfile.LibsndfileError as error:
        raise MoteError(f"it is not a whole sound file: {error.error_string}") from None
    require(len(steps), "it holds no sound")
    require(np.isfinite(steps).all(), "some of its samples are not finite numbers")
    return steps, rate


def _at_the_models_rate(steps: Array, rate: int, reading: Reading) -> tuple[Array, int]:
    if not reading.rate:
        reading.rates_seen.add(rate)
        require(
            len(reading.rates_seen) == 1,
            f"the sounds differ in rate ({listed(sorted(reading.rates_seen))} Hz);"
            " give the model's with --rate",
        )
        reading.note(f"sound is read at its own {rate:,} Hz; --rate gives the model's, if another")
    elif reading.rate != rate:
        import soxr

        return soxr.resample(steps, rate, reading.rate), reading.rate
    return steps, rate


def _in_the_inputs_channels(port: Port, steps: Array, reading: Reading) -> tuple[Array, Window]:
    channels = steps.shape[1]
    features = "; a model that takes features, such as a spectrogram, needs them as .npy or .csv"
    if (ends := real_range(port)) and ends[0] >= 0 and not reading.normalises:
        raise MoteError(
            f"input '{port.name}' takes values from 0 to {ends[1]:.3g}, which is not raw audio"
            + features
        )
    if (window := find_window(port, channels)) and not window.is_flat:
        return steps, window
    if not (window := find_window(port, 1)):
        raise MoteError(
            f"input '{port.name}' has shape {show_shape(port.shape)},"
            f" which is not that of {channels}-channel audio" + features
        )
    reading.note(f"{channels} channels are averaged into one; --columns 1 takes the first")
    return steps.mean(axis=1, keepdims=True), window


def _scaled(port: Port, steps: Array) -> Array:
    """Integers take PCM over their whole range, unless their scale is made for -1 to 1."""
    scale = port.quantization
    if not port.tensor.dtype.is_integer or (scale and scale.scale[0] < 1):
        return steps
    low, high = port.tensor.dtype.limits
    half = (high - low + 1) / 2
    pcm = np.clip(np.rint(steps * half) + (low + half), low, high)
    return (pcm - scale.zero_point[0]) * scale.scale[0] if scale else pcm
