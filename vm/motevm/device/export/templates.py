"""The fixed texts in files/, whose blanks start with @ because CMake has a use for $."""

from __future__ import annotations

import string
from importlib import resources


class _Template(string.Template):
    delimiter = "@"


def filled(name: str, **blanks: object) -> str:
    text = (resources.files(__package__) / "files" / name).read_text()
    return _Template(text).substitute(blanks)
