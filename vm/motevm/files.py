"""Reading and writing whole files, with failures turned into messages."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path

from motevm.errors import MoteError, require
from motevm.limits import MAX_FILE_BYTES


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            require(
                size <= MAX_FILE_BYTES,
                f"cannot read {path}: it has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}",
            )
            return stream.read()
    except OSError as error:
        raise MoteError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise MoteError(f"cannot read {path}: out of memory") from None


def write_file(path: Path, content: bytes) -> None:
    """Write all of `content` or, on any failure, leave what was there."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a pipe or a device, which must not be replaced
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise MoteError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.parent / f".mote-{secrets.token_hex(6)}.tmp"
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # some file systems find that they are full only now
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
