"""Reads the files of a board's folder."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path

from motevm.errors import MoteError, require
from motevm.files import read_file

_SETTINGS = ("target", "qemu", "flags")
_NUMBER = r"(0x[0-9a-f]+|0|[1-9]\d*)([km]?)"
_UNITS = {"": 1, "k": 2**10, "m": 2**20}


def _text(path: Path) -> str:
    return read_file(path).decode("utf-8-sig", errors="replace")


def board_settings(folder: Path) -> dict[str, str]:
    path = folder / "board.toml"
    try:
        settings = tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError as error:
        raise MoteError(f"{path}: {error}") from None
    for key, value in settings.items():
        require(key in _SETTINGS, f"{path}: '{key}' is none of {', '.join(_SETTINGS)}")
        require(isinstance(value, str), f"{path}: {key} must be a string")
    return settings


def memory_region(folder: Path, name: str) -> range:
    """The addresses of a region of memory.ld."""
    path = folder / "memory.ld"
    script = re.sub(r"(?s)/\*.*?\*/", " ", _text(path))
    found = re.search(
        rf"\b{name}\s*(?:\([^)]*\))?\s*:\s*(?i:o\w*\s*=\s*{_NUMBER}[\s,]*l\w*\s*=\s*{_NUMBER})"
        r"\b(?!\s*[-+*/])",
        script,
    )
    if not found:
        raise MoteError(
            f"{path} needs a line with plain numbers, such as"
            f" {name} : ORIGIN = 0x20000000, LENGTH = 64K"
        )
    origin, length = (int(found[at], 0) * _UNITS[found[at + 1].lower()] for at in (1, 3))
    return range(origin, origin + length)
