"""Turns the files that users have into a model's inputs."""

from __future__ import annotations

import io
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from motevm import isa
from motevm.errors import MoteError, require
from motevm.files import read_file
from motevm.isa import FLOAT32, Array, Machine
from motevm.isa.extents import bounds, show_shape
from motevm.program import Entry, Port
from motevm.runtime.arguments import match_inputs
from motevm.runtime.backend import AxisSizes, default_sizes, sized

PixelRange = tuple[float, float] | None
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_inputs(entry: Entry, arguments: Sequence[str], pixels: PixelRange = None) -> list[Array]:
    """One array for each input, from arguments of the form FILE or NAME=FILE."""
    found: dict[int, Array] = {}

    def place(name: str) -> int:
        free = [at for at in range(len(entry.inputs)) if at not in found]
        require(name or free, f"too many inputs: the model takes {len(entry.inputs)}")
        position = entry.input_position(name) if name else free[0]
        require(position in free, f"input '{name}' was given twice")
        return position

    pairs = [
        ("", text) if os.path.lexists(text) else text.rpartition("=")[::2] for text in arguments
    ]
    for name, file in sorted(pairs, key=lambda pair: not pair[0]):
        path = Path(file)
        try:
            if path.suffix.lower() in (".npy", ".npz"):
                for key, array in _numpy_arrays(entry, path, name):
                    position = place(key)
                    found[position] = _fitted(entry.inputs[position], array)
            else:
                position = place(name)
                port, content = entry.inputs[position], read_file(path)
                is_raw = path.suffix.lower() == ".bin"
                found[position] = _raw(port, content) if is_raw else _picture(port, content, pixels)
        except MoteError as error:
            raise error if str(path) in str(error) else MoteError(f"{path}: {error}") from None
    for position, port in enumerate(entry.inputs):
        require(
            position in found, f"no file was given for input '{port.name}' ({port.tensor.type})"
        )
    return [found[position] for position in range(len(entry.inputs))]


def sample_inputs(entry: Entry) -> list[Array]:
    """Seeded values at the largest sizes. Wide integers may be indices, so they are zero."""
    random, arrays = np.random.default_rng(0), []
    for port in entry.inputs:
        shape, dtype = sized(port.shape, default_sizes(entry)), port.tensor.dtype
        values: Array
        if dtype.is_integer and dtype.size <= 2:
            values = random.integers(*dtype.limits, shape, endpoint=True)
        else:
            values = (
                random.uniform(-1, 1, shape) if dtype == FLOAT32 else np.zeros(shape, port.dtype)
            )
        arrays.append(np.asarray(values, port.dtype))
    return arrays


def _numpy_arrays(entry: Entry, path: Path, name: str) -> list[tuple[str, Array]]:
    """(input name, array), where the name is empty for one that goes by position."""
    try:
        content = np.load(io.BytesIO(read_file(path)))
        if isinstance(content, np.ndarray):
            return [(name, content)]
        arrays = {key: np.asarray(content[key]) for key in content}
    except (
        ValueError,
        SyntaxError,
        tokenize.TokenError,
        EOFError,
        OSError,
        zipfile.BadZipFile,
        zlib.error,
    ):
        raise MoteError("it is not a whole NumPy file of plain arrays") from None
    known = {text for port in entry.inputs for text in (port.name, port.alias)}
    if named := [
        (key, array) for key, array in arrays.items() if key in known and name in ("", key)
    ]:
        return named
    if len(arrays) != 1 and (name or list(arrays) != [f"arr_{i}" for i in range(len(arrays))]):
        wanted = ", ".join(port.name for port in entry.inputs)
        raise MoteError(
            f"it holds {', '.join(arrays) or 'nothing'}; name the arrays as the inputs: {wanted}"
        )
    return [(name, array) for array in arrays.values()]


def _fitted(port: Port, array: Array) -> Array:
    if array.ndim == len(port.shape) - 1 and bounds(port.shape[0])[0] <= 1:
        batched = array[None]
        sizes = zip(map(bounds, port.shape), batched.shape, strict=True)
        array = batched if all(low <= size <= high for (low, high), size in sizes) else array
    scale = port.quantization
    if array.dtype.kind == "f" and port.tensor.dtype.is_integer and scale:
        real = isa.constant(array, FLOAT32)
        finish = isa.Finish(zero_point=scale.zero_point[0])
        return Machine().evaluate(
            isa.TypeCvt(real, port.tensor.dtype, scale=scale.scale[0], finish=finish)
        )[0]
    return array


def _raw(port: Port, content: bytes) -> Array:
    shape = [extent if isinstance(extent, int) else -1 for extent in port.shape]
    if shape.count(-1) > 1 and shape[0] == -1:
        shape[0] = 1
    require(
        shape.count(-1) <= 1,
        f"raw bytes cannot tell the sizes in {show_shape(port.shape)}; use --shape",
    )
    unit = abs(math.prod(shape)) * port.dtype.itemsize
    if (len(content) % unit) if -1 in shape and unit else len(content) != unit:
        amount = f"a multiple of {unit:,}" if -1 in shape else f"{unit:,}"
        raise MoteError(
            f"it has {len(content):,} bytes, but input '{port.name}'"
            f" ({port.tensor.type}) takes {amount}"
        )
    values = np.frombuffer(content, np.uint8 if port.dtype == bool else port.dtype)
    return values.astype(port.dtype).reshape([size if unit else abs(size) for size in shape])


def _picture(port: Port, content: bytes, pixels: PixelRange) -> Array:
    try:
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise MoteError("it is not a whole picture, nor named .npy, .npz or .bin") from None
    if picture.mode.startswith("I"):  # 16-bit grey, which convert() would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    values = _laid_out(port, picture).astype(np.float64)
    dtype = port.tensor.dtype
    if pixels is None and dtype.is_integer and dtype.size <= 2:
        low, high = dtype.limits
        return np.asarray(np.rint(low + values * (high - low) / 255), port.dtype)
    require(
        dtype == FLOAT32 or port.quantization,
        f"input '{port.name}' ({dtype}) has no scale for real values",
    )
    first, last = pixels or (0, 1)
    return _fitted(port, first + values * (last - first) / 255)


def _laid_out(port: Port, picture: Image.Image) -> Array:
    """The picture at the input's size, with its channels last, first or absent."""
    shape, ones = port.shape, 0
    while (
        len(shape) > 2 and bounds(shape[0])[0] <= 1 and (len(shape) > 3 or shape[2] not in _MODES)
    ):
        shape, ones = shape[1:], ones + 1
    channel_axis = next(
        (axis for axis in (2, 0) if len(shape) == 3 and shape[axis] in _MODES), None
    )
    if len(shape) != 2 + (channel_axis is not None) or (channel_axis is None and 1 in shape):
        raise MoteError(
            f"input '{port.name}' has shape {show_shape(port.shape)}, which is not a picture's"
        )
    sides = [extent for axis, extent in enumerate(shape) if axis != channel_axis]
    height, width = (
        int(min(max(size, bounds(extent)[0]), bounds(extent)[1]))
        for size, extent in zip(picture.size[::-1], sides, strict=True)
    )
    channels = 1 if channel_axis is None else int(bounds(shape[channel_axis])[0])
    array = np.asarray(
        picture.convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    )
    if channel_axis is not None:
        array = np.moveaxis(array.reshape(height, width, channels), 2, channel_axis)
    return array.reshape((1,) * ones + array.shape)


def given_or_sample(
    entry: Entry, inputs: list[str] | None, pixels: tuple[float, float] | None
) -> tuple[list[Array], AxisSizes]:
    arrays = read_inputs(entry, inputs, pixels) if inputs else sample_inputs(entry)
    return match_inputs(entry, arrays, {})
