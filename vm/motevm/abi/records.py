"""Lays nested dicts and lists out as the C structs of the same shape."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from motevm.abi.headers import declarations
from motevm.errors import MoteError

Fields: TypeAlias = Mapping[str, Any]

_FORMATS = {
    "uint8_t": "<B",
    "int16_t": "<h",
    "uint16_t": "<H",
    "int32_t": "<i",
    "uint32_t": "<I",
    "int64_t": "<q",
    "float": "<f",
}


@cache
def _members(ctype: Any) -> dict[str, Any]:
    return dict(ctype.fields)


def _cells(ctype: Any, value: Any, offset: int) -> Iterator[tuple[int, str, Any]]:
    if ctype.kind == "struct":
        members = _members(ctype)
        for name, item in value.items():
            yield from _cells(members[name].type, item, offset + members[name].offset)
    elif ctype.kind == "array":
        assert ctype.length is None or len(value) <= ctype.length
        size = declarations().sizeof(ctype.item)
        for index, item in enumerate(value.tolist() if isinstance(value, np.ndarray) else value):
            yield from _cells(ctype.item, item, offset + index * size)
    else:
        yield offset, _FORMATS[ctype.cname], value


def cells(layout: str, fields: Fields) -> Iterator[tuple[int, str, Any]]:
    """(byte offset, struct format, value) of each number given. Those left out are zero."""
    return _cells(declarations().typeof(layout), fields, 0)


def size_of(layout: str, fields: Fields | None = None) -> int:
    """The struct's bytes, with those of the flexible array in `fields`, if it has one."""
    ffi = declarations()
    ctype: Any = ffi.typeof(layout)
    name, last = next(reversed(_members(ctype).items()))
    if fields and last.type.kind == "array" and last.type.length is None:
        return ffi.sizeof(ctype) + len(fields.get(name, ())) * ffi.sizeof(last.type.item)
    return ffi.sizeof(ctype)


def pack(layout: str, fields: Fields, resolve: Callable[[Any], int] = int) -> bytes:
    """`resolve` gives the number for any value that is not one yet."""
    record = bytearray(size_of(layout, fields))
    for offset, code, value in cells(layout, fields):
        number = value if isinstance(value, int | float) else resolve(value)
        if code == "<f":
            with np.errstate(over="ignore"):
                number = float(np.float32(number))
        elif code == "<I" and number < 0:
            code = "<i"
        try:
            struct.pack_into(code, record, offset, number)
        except struct.error:
            raise MoteError(
                f"the model needs the number {number:,}, which is beyond a field of {layout}"
            ) from None
    return bytes(record)


def unpack(layout: str, data: bytes | bytearray, offset: int = 0) -> Any:
    """A view of the struct at `offset`, through which a bytearray can also be changed."""
    return declarations().from_buffer(f"{layout} *", memoryview(data)[offset:])
