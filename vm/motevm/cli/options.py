"""The flags that the commands share, and what they select."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import typer

from motevm.cli.plugins import run_plugin
from motevm.compiler import Image, Options
from motevm.device import TARGETS, Device, find_device
from motevm.device.targets import BOARDS
from motevm.errors import MoteError, require
from motevm.formats import load
from motevm.isa import Dim
from motevm.program import Program
from motevm.program.shapes import AskedShape, Shapes
from motevm.runtime import VM
from motevm.runtime.backend import AxisSizes, default_sizes
from motevm.runtime.host import host_image, open_sizes

Model = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A .tflite, .onnx, .mote or .masm file.", hidden=True),
]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="T",
        help=f"Where it runs: host (this computer), emulator (NumPy), or a processor:"
        f" {', '.join(TARGETS)}.",
    ),
]
Board = Annotated[
    str | None,
    typer.Option(
        metavar="B",
        help=f"A board, which implies its target: {', '.join(board.name for board in BOARDS)},"
        " or the folder of your own.",
    ),
]
Port = Annotated[
    str | None,
    typer.Option(
        metavar="P",
        help="The serial port of a real board, as in /dev/ttyACM0 or /dev/ttyUSB0@921600.",
    ),
]
Optimize = Annotated[
    str, typer.Option(metavar="speed|ram", help="Plan for the fastest run, or for the least RAM.")
]
RamLimit = Annotated[
    str | None,
    typer.Option(metavar="N", help="Take the fastest plan within N bytes, as in 64K or 1M."),
]
Shape = Annotated[
    list[str] | None,
    typer.Option(
        metavar="x=1,1..200,13", help="An input's shape; a..b is a run-time axis. Repeatable."
    ),
]
Plugin = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE.py", help="Python that registers custom operators or delegates. Repeatable."
    ),
]
Fallback = Annotated[
    bool,
    typer.Option(
        "--fallback", help="Run operators that motevm lacks in their own framework, on the host."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


@dataclass(frozen=True)
class Job:
    """A model, and where and how to run it. Each field is an argument of every command."""

    model: Model
    target: Target = None
    board: Board = None
    port: Port = None
    optimize: Optimize = "speed"
    ram_limit: RamLimit = None
    shape: Shape = None
    plugin: Plugin = None
    fallback: Fallback = False

    def on_a_device(self) -> Job:
        return self if self.target or self.board else replace(self, target="cortex-m4")

    @cached_property
    def program(self) -> Program:
        for path in self.plugin or ():
            run_plugin(path)
        return load(self.model, parse_shapes(self.shape), fallback=self.fallback)

    @cached_property
    def device(self) -> Device | None:
        return find_device(self.target, self.board)

    @cached_property
    def options(self) -> Options:
        ram_limit = None if self.ram_limit is None else parse_bytes(self.ram_limit)
        delegates = (d for path in self.plugin or () for d in run_plugin(path).get("DELEGATES", ()))
        return Options(self.optimize, ram_limit, delegates=tuple(delegates))

    @property
    def target_name(self) -> str:
        return self.device.target.name if self.device else self.port or self.target or "host"

    def image(self, known: AxisSizes | None = None) -> Image:
        """On the host, an open axis has its `known` size, or else its least."""
        if self.device:
            return self.device.link(self.program, self.options)
        least = open_sizes([default_sizes(entry) for entry in self.program.entries])
        try:
            return host_image(self.program, self.options, least | open_sizes([known or {}]))
        except MoteError as error:
            if least.keys() <= (known or {}).keys():
                raise
            raise MoteError(f"{error}; open axes were taken as 1, so try --shape") from None

    def vm(self, program: Program | None = None) -> VM:
        return VM(
            program or self.program,
            self.target,
            self.optimize,
            ram_limit=self.options.ram_limit,
            board=self.board,
            port=self.port,
            delegates=self.options.delegates,
        )


def parse_bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+(?=\s*[km]))?)\s*(?:([km])i?)?b?", text.strip().lower())
    if not found:
        raise MoteError(f"--ram-limit {text}: expected a number of bytes, such as 20000, 64K or 1M")
    return int(float(found[1]) * {None: 1, "k": 2**10, "m": 2**20}[found[2]])


def parse_shapes(flags: list[str] | None) -> Shapes | None:
    if not flags:
        return None
    pairs = [flag.rpartition("=")[::2] for flag in flags]
    shapes = [_parse_shape(text) for _, text in pairs]
    names = [name.strip() for name, _ in pairs]
    if not any(names):
        return shapes
    require(all(names), "--shape: name every input, or none")
    require(len(set(names)) == len(names), "--shape: an input is named twice")
    return dict(zip(names, shapes, strict=True))


def _parse_shape(text: str) -> AskedShape:
    extents: list[int | Dim] = []
    for part in filter(str.strip, re.split("[,x]", text.strip("()[] ").lower())):
        if not (found := re.fullmatch(r"\s*(\d+)\s*(?:\.\.\s*(\d+)\s*)?", part)):
            raise MoteError(f"--shape: '{part}' is neither a size nor a range; write x=1,1..200,13")
        extents.append(Dim(int(found[1]), int(found[2])) if found[2] else int(found[1]))
    return extents
