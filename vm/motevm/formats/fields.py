"""What .mote and .masm share: the fields of instructions and their parts, and limits on files."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import cache, reduce
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from motevm.errors import require
from motevm.isa import Extent, Tensor
from motevm.isa.extents import FUNCTIONS, Compound, Symbolic, bounds

# The constants that one file may describe without holding them, such as zeros.
MOST_IMPLIED_BYTES = 2**28
_MOST_FACTORS = 1024
_MOST_BOUND = 2**512
_TOO_LARGE = "an extent is too large an expression"


@dataclass(frozen=True)
class Field:
    """A dataclass field that holds one `kind`, or a tuple of them. Symbolic stands for Extent."""

    name: str
    kind: type
    is_tuple: bool
    is_optional: bool
    default: Any

    @property
    def is_required(self) -> bool:
        return self.default is dataclasses.MISSING


@cache
def fields_of(record: type) -> tuple[Field, ...]:
    hints = get_type_hints(record, localns={"Tensor": Tensor})
    return tuple(_field(field, hints[field.name]) for field in dataclasses.fields(record))


def _field(field: dataclasses.Field[Any], hint: Any) -> Field:
    is_tuple = get_origin(hint) is tuple
    item = get_args(hint)[0] if is_tuple else hint
    kinds = get_args(item) if isinstance(item, UnionType) else (item,)
    kind = Symbolic if Symbolic in kinds else kinds[0]
    return Field(field.name, kind, is_tuple, NoneType in kinds, field.default)


def combine(function: str, arguments: list[Extent]) -> Extent:
    """Fold a function over extents from a file, where a few squarings could fill the memory."""

    def step(a: Extent, b: Extent) -> Extent:
        result = FUNCTIONS[function](a, b)
        known = [abs(bound) for bound in bounds(result) if abs(bound) != math.inf]
        require(
            _factors(result) <= _MOST_FACTORS and max(known, default=0) <= _MOST_BOUND,
            _TOO_LARGE,
        )
        return result

    if function == "mul":
        require(math.prod(map(_terms, arguments)) <= _MOST_FACTORS, _TOO_LARGE)
    return reduce(step, arguments)


def _terms(extent: Extent) -> int:
    return len(extent.arguments) if isinstance(extent, Compound) and extent.function == "add" else 1


def _factors(extent: Extent) -> int:
    if isinstance(extent, Compound) and extent.function in ("add", "mul"):
        return sum(map(_factors, extent.arguments))
    return 1 + abs(extent).bit_length() // 8 if isinstance(extent, int) else 1
