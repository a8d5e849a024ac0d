"""What the plans of the built-in operators share: reading options, and checking operands."""

from __future__ import annotations

import math
import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from motevm.errors import MoteError, require
from motevm.isa.custom import Node
from motevm.isa.extents import static

INT32_MAX = 2**31 - 1


@lru_cache(maxsize=64)
def _settings(options: bytes) -> dict[str, Any]:
    """The numbers in a FlexBuffer map. Nested values are left unread."""
    try:
        table = flexbuffers.GetRoot(options).AsMap
        require(len(table) <= len(options), "its options are damaged")
        pairs = ((table.Keys[i].AsKey, table.Values[i]) for i in range(len(table)))
        return {key: value.Value for key, value in pairs if value.IsNumeric or value.IsBool}
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        raise MoteError("its options are not a FlexBuffer map") from None


def real_option(node: Node, name: str, default: float | None = None) -> float:
    value = _settings(bytes(node.options)).get(name, default) if node.options else default
    if value is None or math.isnan(value):
        raise MoteError(f"it needs a number as its option '{name}'")
    return value


def option(
    node: Node, name: str, low: int = 0, high: int = INT32_MAX, default: int | None = None
) -> int:
    value = real_option(node, name, default)
    require(
        low <= value <= high and value == int(value),
        f"its option '{name}' is {value}, and must be a whole number from {low} to {high}",
    )
    return int(value)


class Operand(NamedTuple):
    """An input whose size is fixed."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def inputs(node: Node, *types: str) -> list[Operand]:
    """The inputs, given the type of each, or its choices as "int16 or float32"."""
    require(len(node.inputs) == len(types), f"it takes {len(types)} inputs, not {len(node.inputs)}")
    found = []
    for position, (x, choices) in enumerate(zip(node.inputs, types, strict=True)):
        require(
            x.dtype.name in choices.split(" or "),
            f"input {position} must be {choices}, not {x.dtype}",
        )
        found.append(Operand(x.dtype, static(x.shape, f"the shape of input {position}")))
        require(all(x.shape), f"input {position} is empty")
    return found


def length(x: Operand, what: str) -> int:
    require(len(x.shape) == 1, f"{what} must have one axis, not the shape {list(x.shape)}")
    return x.shape[0]


def rows(x: Operand) -> tuple[tuple[int, ...], int]:
    """The leading axes, and the last."""
    require(x.shape, "its input must have an axis")
    return x.shape[:-1], x.shape[-1]
