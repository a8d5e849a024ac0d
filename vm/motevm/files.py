"""Reading and writing whole files, with failures turned into messages."""

from __future__ import annotations

import secrets
from pathlib import Path

from motevm.errors import MoteError


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise MoteError(f"cannot read {path}: {error.strerror}") from None


def write_file(path: Path, content: bytes) -> None:
    """Write all of `content` or, on any failure, leave what was there."""
    draft = path.parent / f".mote-{secrets.token_hex(6)}.tmp"
    try:
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MoteError(f"cannot write {path}: {error.strerror}") from None
