"""Writes programs as TensorFlow Lite models.

An instruction's rule turns it into calls of TFLite operators, or into simpler instructions.
"""

from __future__ import annotations

from motevm.errors import MoteError
from motevm.formats.tflite.writing import rules  # noqa: F401  (fills the registry)
from motevm.formats.tflite.writing.encoding import encode
from motevm.formats.tflite.writing.entries import write_entries
from motevm.formats.tflite.writing.writer import Writer
from motevm.program import Program


def serialize(program: Program) -> bytes:
    writer = Writer(program)
    signatures = write_entries(writer, program)
    if writer.blockers:
        lines = (f"\n  {why}: {', '.join(places)}" for why, places in writer.blockers.items())
        raise MoteError(f"these have no equivalent in TFLite:{''.join(lines)}")
    return encode(signatures)
