"""Programs: how they are built, checked and rewritten."""

from motevm.program.emitter import Emitter
from motevm.program.program import Entry, Port, Program

__all__ = ["Emitter", "Entry", "Port", "Program"]
