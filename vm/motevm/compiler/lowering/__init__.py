"""Lowers each instruction to steps. Importing a module registers its rules."""

from motevm.compiler.lowering import (  # noqa: F401
    control,
    elementwise,
    imaging,
    indexing,
    layers,
    movement,
    reductions,
)
from motevm.compiler.lowering.entries import LoweredEntry, lower_entry, lower_reset

__all__ = ["LoweredEntry", "lower_entry", "lower_reset"]
