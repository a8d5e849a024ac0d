"""Reaches flatc's bindings by the names that the schema uses."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from motevm.errors import MoteError
from motevm.formats.mote.generated import mote_generated as schema
from motevm.isa import State, Tensor
from motevm.isa.extents import Symbolic

# The list of Model in which each shared kind is stored, to be named by its position.
POOLS: dict[type, str] = {Tensor: "tensors", Symbolic: "extents", State: "states"}
# The element type of each kind of vector that holds no tables.
ELEMENTS: dict[type, np.dtype[Any]] = {
    int: np.dtype("<i4"),
    float: np.dtype("<f8"),
    **dict.fromkeys(POOLS, np.dtype("<u4")),
}


def binding(name: str) -> Any:
    return getattr(schema, name)


@cache
def camel(field: str) -> str:
    return field.title().replace("_", "")


@cache
def codes(enum: str) -> dict[str, int]:
    """The members of one of the schema's enums or unions."""
    members = vars(binding(enum)).items()
    return {name: code for name, code in members if isinstance(code, int) and name[0] != "_"}


VERSION = max(codes("Version").values())


def member(enum: str, code: int) -> str:
    for name, known in codes(enum).items():
        if known == code and name != "NONE":
            return name
    raise MoteError(f"the file is damaged: {enum} has no member {code}")
