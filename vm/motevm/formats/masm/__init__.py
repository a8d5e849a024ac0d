"""The .masm file: a program as a recipe in a small part of Python's syntax, never executed."""

from __future__ import annotations

from pathlib import Path

from motevm.errors import MoteError
from motevm.files import read_file, write_file
from motevm.formats.masm.parser import loads
from motevm.formats.masm.printer import dumps
from motevm.program import Program
from motevm.program.shapes import Shapes, with_shapes

__all__ = ["dumps", "loads", "read", "write"]


def read(path: Path, shapes: Shapes | None = None) -> Program:
    try:
        text = read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MoteError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    return with_shapes(loads(text, path), shapes)


def write(program: Program, path: Path) -> None:
    write_file(path, dumps(program).encode())
