"""What a firmware must link to run some images, and the table that names it to the core."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from motevm import abi
from motevm.compiler import Image


@dataclass(frozen=True)
class Needs:
    opcodes: frozenset[str]
    dynamic: frozenset[str]  # the opcodes whose check runs with them
    user_files: tuple[Path, ...] = ()  # the .c and .h files of the user's own Externs

    @staticmethod
    def of(*images: Image) -> Needs:
        listing = [listed for image in images for listed in image.listing]
        dynamic = frozenset(listed.opcode for listed in listing if listed.is_dynamic)
        opcodes = frozenset(listed.opcode for listed in listing)
        return Needs(opcodes | {"DYNAMIC"} if dynamic else opcodes, dynamic)

    def c_table(self, symbol: str, checked: bool) -> str:
        """C that defines a mote_ops, given core.h. Only a `checked` one serves mote_check."""
        checks = self.opcodes if checked else self.dynamic
        tables = [_by_opcode("mote_handler", "handler", symbol, self.opcodes)]
        fields = [f".handlers = {symbol}_handlers"]
        if checks:
            tables.append(_by_opcode("mote_checker", "check", symbol, checks))
            fields.append(f".checks = {symbol}_checks")
        return "\n\n".join([*tables, f"const mote_ops {symbol} = {{{', '.join(fields)}}};"])


def _by_opcode(kind: str, role: str, symbol: str, opcodes: Iterable[str]) -> str:
    rows = "".join(
        f"    [MOTE_OP_{name}] = {getattr(abi.opcodes()[name], role)},\n"
        for name in sorted(opcodes)
    )
    return f"static {kind} *const {symbol}_{role}s[MOTE_OPCODES] = {{\n{rows}}};"
