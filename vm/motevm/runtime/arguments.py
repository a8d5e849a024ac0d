"""Matches what a caller passes with an entry's inputs, and names its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from motevm.errors import MoteError, require
from motevm.isa import Array, Dim
from motevm.isa.extents import bounds, show_shape
from motevm.program import Entry, Port
from motevm.program.program import find_port
from motevm.runtime.backend import AxisSizes


class Arrays(tuple[Array, ...]):
    """A tuple of arrays that can also be indexed by name."""

    _ports: tuple[Port, ...]
    _role: str

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            key = find_port(self._ports, key, self._role)
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return named_arrays, (tuple(self), self._ports, self._role)


def named_arrays(arrays: Iterable[Array], ports: tuple[Port, ...], role: str) -> Arrays:
    result = Arrays(arrays)
    result._ports, result._role = ports, role
    return result


def match_inputs(
    entry: Entry, positional: Sequence[npt.ArrayLike], named: Mapping[str, npt.ArrayLike]
) -> tuple[list[Array], AxisSizes]:
    """The inputs in order and in their own types, and the size that they give each axis."""
    ports = entry.inputs
    if len(positional) > len(ports):
        raise MoteError(f"{len(positional)} inputs were given, but the model takes {len(ports)}")
    given = dict(enumerate(positional))
    for name, value in named.items():
        position = entry.input_position(name)
        require(position not in given, f"input '{name}' was given twice")
        given[position] = value
    arrays, sizes = [], AxisSizes()
    for position, port in enumerate(ports):
        if position not in given:
            raise MoteError(f"input '{port.name}' ({port.tensor.type}) is missing")
        arrays.append(_converted(port, given[position]))
        if arrays[-1].shape != port.shape:
            _fit(port, arrays[-1].shape, sizes)
    return arrays, sizes


def _converted(port: Port, value: npt.ArrayLike) -> Array:
    """Convert only where nothing but float precision is lost."""
    try:
        array = np.asarray(value)
    except (ValueError, OverflowError) as error:
        raise MoteError(f"input '{port.name}' is not an array: {error}") from None
    if array.dtype == port.dtype:
        return array
    kind, wanted = array.dtype.kind, port.dtype.kind
    if wanted == "S" and kind == "U":
        array, kind = np.char.encode(array), "S"
    if kind in {"f": "fiub", "c": "cfiub", "S": "S"}.get(wanted, "iub") or not array.size:
        converted = array.astype(port.dtype)
        if wanted in "fc" or np.array_equal(converted, array):
            return converted
        raise MoteError(f"input '{port.name}' has values that do not fit {port.tensor.dtype}")
    hint = ""
    if kind == "f" and (scale := port.quantization):
        hint = f"; quantise it as round(x / {scale.scale[0]:.9g}) + {scale.zero_point[0]}"
    raise MoteError(f"input '{port.name}' must be {port.tensor.dtype}, not {array.dtype}{hint}")


def _fit(port: Port, shape: tuple[int, ...], sizes: AxisSizes) -> None:
    pairs = list(zip(port.shape, shape, strict=False))
    if len(shape) != len(port.shape) or any(
        not bounds(extent)[0] <= size <= bounds(extent)[1] for extent, size in pairs
    ):
        raise MoteError(
            f"input '{port.name}' must have shape {show_shape(port.shape)}, not {show_shape(shape)}"
        )
    for extent, size in pairs:
        if isinstance(extent, Dim) and sizes.setdefault(extent, size) != size:
            raise MoteError(
                f"input '{port.name}' has size {size} on axis '{extent.name}',"
                f" which is already {sizes[extent]}"
            )
