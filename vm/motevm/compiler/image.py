"""An image, and what the tools need to know about it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from motevm import abi, isa
from motevm.compiler.externs import Linked
from motevm.compiler.layout import Layout
from motevm.errors import MoteError
from motevm.isa import Instruction, State
from motevm.isa.extents import largest
from motevm.program import Program


@dataclass(frozen=True)
class Listed:
    """One record of the image."""

    opcode: str
    offset: int
    origin: Instruction | None
    is_dynamic: bool  # whether a DYNAMIC record wraps it
    is_streamed: bool
    constant_bytes: int  # of the constants that it is the first to use
    live_bytes: int

    @property
    def layer(self) -> str:
        return self.origin.output.name if self.origin and self.origin.outputs else ""


@dataclass(frozen=True)
class Image:
    data: bytes
    family: str
    program: Program  # as linked, after the passes
    state_bytes: int
    scratch_bytes: int
    state_offsets: dict[State, int]
    listing: tuple[Listed, ...]
    externs: dict[isa.Extern, Linked] = field(default_factory=dict)
    layouts: tuple[Layout, ...] = ()  # one for each entry point

    @property
    def arena_bytes(self) -> int:
        return self.state_bytes + self.scratch_bytes

    def multiply_adds(self, instruction: Instruction) -> int:
        """A delegate's Extern has those of the instructions that it replaced."""
        op = instruction.op
        replaced = self.externs[op].replaced if isinstance(op, isa.Extern) else (instruction,)
        return sum(map(multiply_adds, replaced))

    def require_success(self, status: int, position: int) -> None:
        """Turn a status of the C core into an error that names the record at `position`."""
        codes = abi.constants()
        if status == codes["OK"]:
            return
        text = abi.status_texts().get(status, f"unknown status {status}")
        if status == codes["BAD_INSTRUCTION"] or status >= codes["OUT_OF_RANGE"]:
            listed = self.listing[position]
            text = f"{listed.origin or listed.opcode}: {text} (instruction {position} of the image)"
        if status == codes["MISSING_EXTERN"]:
            text += f"; it calls {', '.join(sorted({x.name for x in self.externs.values()}))}"
        raise MoteError(text)


def multiply_adds(instruction: Instruction) -> int:
    """For one execution, at the largest sizes."""
    op = instruction.op
    if isinstance(op, isa.TransposedConv):
        return math.prod(map(largest, op.x.shape[:3])) * op.weights.array.size
    if isinstance(op, isa.Conv | isa.MatMul):
        depth = op.weights.shape[1:] if isinstance(op, isa.Conv) else op.x.shape[-1:]
        return math.prod(map(largest, (*instruction.output.shape, *depth)))
    return 0
