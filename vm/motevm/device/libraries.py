"""Builds the C of a user's own Externs for the host."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from motevm import abi
from motevm.device.tools import find_tool, run_tool


def build_library(files: Sequence[Path], library: Path) -> None:
    """With the compiler that CC names. The library has its own copy of what an Extern may call."""
    compiler, *flags = shlex.split(os.environ.get("CC", "")) or ["cc"]
    csrc = abi.source_folder("csrc")
    folders = dict.fromkeys([csrc / "include", *(file.parent for file in files)])
    flags += ["-shared", "-fPIC", "-O2", "-ffp-contract=off", *(f"-I{f}" for f in folders)]
    sources = [csrc / "vm" / "call.c", *(file for file in files if file.suffix == ".c")]
    run_tool([find_tool(compiler, "build-essential"), *flags, *sources, "-lm", "-o", library])
