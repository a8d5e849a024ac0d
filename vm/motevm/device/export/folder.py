"""Writes a library into a folder, in place of an earlier one and beside the user's own files."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath

from motevm.errors import MoteError, require
from motevm.files import read_file

RECORD = "mote-export.json"  # each file that was written, with its digest


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make all of the change or, on any failure, none."""
    record = json.dumps({name: _digest(files[name]) for name in sorted(files)}, indent=2)
    wanted = {**files, RECORD: f"{record}\n".encode()}
    try:
        require(folder.is_dir() or not folder.exists(), f"{folder} is a file, not a folder")
        earlier = _recorded(folder)
        present = {
            name: read_file(folder / name) for name in earlier | wanted if (folder / name).exists()
        }
        outdated = [name for name, content in present.items() if content != wanted.get(name)]
        theirs = [n for n in outdated if n != RECORD and earlier.get(n) != _digest(present[n])]
        require(
            not theirs,
            f"{folder} has files that you wrote or edited, which the export would replace:"
            f" {', '.join(sorted(theirs))}; move them away, or choose another folder",
        )
        _swap(folder, outdated, {n: c for n, c in wanted.items() if c != present.get(n)})
    except OSError as error:
        raise MoteError(f"cannot write {folder}: {error.strerror}") from None


def _digest(content: bytes) -> str:
    """Git may change a file's line ends, and that is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _recorded(folder: Path) -> dict[str, object]:
    path = folder / RECORD
    if not path.exists():
        return {}
    with suppress(ValueError):
        record = json.loads(read_file(path))
        if isinstance(record, dict) and all(map(_is_inside, record)):
            return record
    raise MoteError(f"{path} is damaged; remove the earlier export, or choose another folder")


def _is_inside(name: str) -> bool:
    return not PurePath(name).anchor and ".." not in PurePath(name).parts


def _swap(folder: Path, outdated: list[str], fresh: Mapping[str, bytes]) -> None:
    with ExitStack() as undo:
        _make_folders(folder, undo)
        staging = tempfile.TemporaryDirectory(prefix=".mote-", dir=folder)
        stage = Path(undo.enter_context(staging))
        for number, content in enumerate(fresh.values()):
            (stage / f"new{number}").write_bytes(content)
        for number, name in enumerate(outdated):
            undo.callback((folder / name).rename(stage / f"old{number}").rename, folder / name)
        for number, name in enumerate(fresh):
            _make_folders((folder / name).parent, undo)
            undo.callback((stage / f"new{number}").rename(folder / name).unlink)
        undo.pop_all()
    staging.cleanup()


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for path in reversed([folder, *folder.parents]):
        if not path.exists():
            path.mkdir()
            undo.callback(path.rmdir)
