"""Runs the Python files that --plugin names."""

from __future__ import annotations

import runpy
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from motevm.errors import MoteError, require


@cache
def run_plugin(path: Path) -> dict[str, Any]:
    """The file's globals."""
    require(path.is_file(), f"--plugin {path}: there is no such file")
    try:
        return runpy.run_path(file := str(path.absolute()))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f", line {f.lineno}" for f in frames if f.filename == file][-1:])
        raise MoteError(f"--plugin {path}{line}: {type(error).__name__}: {error}") from error
