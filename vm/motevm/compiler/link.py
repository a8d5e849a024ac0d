"""The compiler's top level."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from motevm.compiler.delegation import Delegate, delegated
from motevm.compiler.externs import Linker
from motevm.compiler.image import Image
from motevm.compiler.kernels import find_family
from motevm.compiler.layout import layouts
from motevm.compiler.lowering import lower_entry, lower_reset
from motevm.compiler.lowering.views import planned_bytes
from motevm.compiler.memory import Plan, plan_memory
from motevm.compiler.passes import prepare
from motevm.compiler.steps import Area, Buffer
from motevm.compiler.writer import Writer, state_layout
from motevm.errors import MoteError, require
from motevm.program import Program
from motevm.program.externs import bound
from motevm.program.shapes import for_device


@dataclass(frozen=True)
class Options:
    optimize: str = "speed"
    ram_limit: int | None = None
    keep_inputs: bool = False  # so that a run can be repeated without filling them again
    passes: bool = True  # without them, only what lowering needs is rewritten
    delegates: tuple[Delegate, ...] = ()
    on_host: bool = False

    def __post_init__(self) -> None:
        require(
            self.optimize in ("speed", "ram"),
            f"optimize must be 'speed' or 'ram', not {self.optimize!r}",
        )
        require(
            self.ram_limit is None or (isinstance(self.ram_limit, int) and self.ram_limit >= 0),
            f"the RAM limit must be a number of bytes, not {self.ram_limit!r}",
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Linking makes many objects that live to its end, so scanning them is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def link(program: Program, family_name: str, options: Options = Options()) -> Image:
    """Link for one kernel family. An open batch axis counts as 1."""
    family = find_family(family_name)
    externs = Linker()
    program = bound(program)
    if options.delegates:
        program = delegated(for_device(program), options.delegates, externs, options.on_host)
    program = prepare(program, family, options.passes)
    states = {
        state: Buffer(planned_bytes(state.initial.type), Area.STATE) for state in program.states
    }
    entries = [
        lower_entry(entry, family, states, externs, options.keep_inputs)
        for entry in program.entries
    ]
    words = [
        word.buffer for e in entries for port in e.inputs + e.outputs for word in port.sizes if word
    ]
    state_offsets, state_bytes = state_layout([*states.values(), *words])
    room = None if options.ram_limit is None else options.ram_limit - state_bytes
    plans = [plan_memory(entry.steps, options.optimize == "ram", room) for entry in entries]
    largest = max(plans, key=lambda plan: plan.scratch_bytes)
    if room is not None and largest.scratch_bytes > room:
        raise MoteError(
            f"the model does not fit in {options.ram_limit:,} bytes of RAM: the least it needs is"
            f" {state_bytes + largest.scratch_bytes:,}, set by {_fullest(largest)}"
        )
    plans.append(plan_memory(lower_reset(family, states, externs), False, None))
    image = Writer(plans, state_offsets).image(program, family, entries, states, state_bytes)
    return replace(image, externs=externs.linked, layouts=tuple(layouts(plans[:-1])))


def _fullest(plan: Plan) -> str:
    rows = zip(plan.bytes_in_use(), plan.steps, strict=True)
    named = [(size, [r.origin for r in step.records if r.origin]) for size, step in rows]
    _, origins = max(named, key=lambda row: (row[0], bool(row[1])))
    if not origins:
        return "its inputs, outputs and state"
    first, last = origins[0], origins[-1]
    return str(first) if first is last else f"the streamed chain from {first} to {last}"
