"""Reads fields through the generated `tflite` bindings, which check nothing themselves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import tflite

from motevm.errors import MoteError

_Item = TypeVar("_Item")


def damaged(detail: str) -> MoteError:
    return MoteError(f"the file is damaged or cut short: {detail}")


def pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise damaged(f"there is no {what} {index}")
    return items[index]


def children(table: Any, field: str) -> list[Any]:
    count = getattr(table, f"{field}Length")()
    if 4 * count > len(table._tab.Bytes):
        raise damaged(f"a list claims {count:,} entries")
    return list(map(getattr(table, field), range(count)))


def numbers(table: Any, field: str) -> tuple[Any, ...]:
    vector = getattr(table, f"{field}AsNumpy")()
    return () if isinstance(vector, int) else tuple(vector.tolist())


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


@cache
def enum_names(enum: str) -> dict[int, str]:
    members = vars(getattr(tflite, enum)).items()
    return {code: name for name, code in members if not name.startswith("_")}


def union(table: Any, field: str, enum: str) -> Any:
    """The member of a union, or None if it is absent or newer than the bindings."""
    kind = enum_names(enum).get(getattr(table, f"{field}Type")(), "NONE")
    if kind == "NONE" or (place := getattr(table, field)()) is None:
        return None
    member = getattr(tflite, kind)()
    member.Init(place.Bytes, place.Pos)
    return member


def fields(table: Any) -> dict[str, Any]:
    """Every field of a flat table, by its name in the schema."""
    return {
        name: numbers(table, accessor) if is_vector else getattr(table, accessor)()
        for name, accessor, is_vector in _accessors(type(table).__name__)
    }


@cache
def _accessors(kind: str) -> list[tuple[str, str, bool]]:
    methods = vars(getattr(tflite, kind))
    return [
        (re.sub("(?<=.)([A-Z])", r"_\1", method).lower(), method, f"{method}AsNumpy" in methods)
        for method in methods
        if not re.search("^_|^GetRoot|^Init$|(Identifier|AsNumpy|IsNone|Length)$", method)
    ]
