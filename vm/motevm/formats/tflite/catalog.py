"""Writes the table of operators into a page: python -m motevm.formats.tflite.catalog PAGE"""

from __future__ import annotations

import re
import sys
from pathlib import Path

from motevm.formats.tflite.registry import ANY, CONVERTERS
from motevm.isa import DType

_HEADER = "| Types | Operators |\n| --- | --- |\n"


def table() -> str:
    kinds: dict[tuple[DType, ...], list[str]] = {}
    for kind, converter in sorted(CONVERTERS.items()):
        kinds.setdefault(tuple(t for t in ANY if t in converter.types), []).append(kind)
    rows = (
        f"| {'any' if types == ANY else ', '.join(t.name for t in types)} | {', '.join(names)} |\n"
        for types, names in sorted(kinds.items(), key=lambda row: -len(row[0]))
    )
    return _HEADER + "".join(rows)


def with_current_table(page: str) -> str:
    return re.sub(re.escape(_HEADER) + r"(\|.*\n)*", table(), page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text()))
