"""Builds firmware with CMake. What does not depend on the model is built once and cached."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from motevm import abi
from motevm.compiler import Image
from motevm.device.needs import Needs
from motevm.device.targets import LINUX_REGION_BYTES, Device
from motevm.device.tools import cross_tool, find_tool, run_tool
from motevm.errors import MoteError
from motevm.isa import Array

_PRODUCTS = ("core/libmote.a", "server.elf", "empty.elf")


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "motevm"
    return Path(os.environ.get("MOTE_CACHE") or default).absolute()


def _cmake(device: Device, build: Path, targets: Sequence[str], **variables: str | Path) -> None:
    cmake, source = find_tool("cmake", "cmake make"), abi.source_folder("firmware")
    variables |= {
        "CMAKE_TOOLCHAIN_FILE": source / "toolchain.cmake",
        "MOTE_COMPILER": cross_tool(device, "gcc"),
        "MOTE_FLAGS": device.target.flags,
        "MOTE_ARCHITECTURE": device.target.architecture.name,
        "MOTE_FAMILY": device.target.family,
        "MOTE_BOARD": device.board.name,
    }
    if device.target.architecture.is_linux:
        variables["MOTE_REGION_BYTES"] = str(LINUX_REGION_BYTES)
    run_tool(
        [
            cmake,
            "-S",
            source,
            "-B",
            build,
            *(f"-D{name}={value}" for name, value in variables.items()),
        ]
    )
    run_tool(
        [cmake, "--build", build, "--parallel", str(os.cpu_count() or 1), "--target", *targets]
    )


def _fingerprint(device: Device) -> str:
    digest = hashlib.sha256(
        f"{device}{run_tool([cross_tool(device, 'gcc'), '--version'])}".encode()
    )
    csrc = abi.source_folder("csrc")
    folders = [csrc / name for name in ("include", "vm", "ops", "kernels")]
    files = [*csrc.glob("*.txt")]
    files += [
        path for folder in (*folders, abi.source_folder("firmware")) for path in folder.rglob("*")
    ]
    for path in sorted(filter(Path.is_file, files)):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _cached_build(device: Device, root: Path) -> Path:
    folder = root / f"{device.board.name}-{_fingerprint(device)}"
    try:
        if not folder.exists():
            root.mkdir(parents=True, exist_ok=True)
            with (root / f"{device.board.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not folder.exists():
                    _build_common(device, folder)
    except OSError as error:
        raise MoteError(
            f"cannot build in {root} (set MOTE_CACHE to move it): {error.strerror}"
        ) from None
    return folder


def _build_common(device: Device, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        build, products = Path(temporary) / "build", Path(temporary) / "products"
        _cmake(device, build, ["server", "empty"])
        products.mkdir()
        for product in _PRODUCTS:
            shutil.move(build / product, products)
        products.rename(folder)


def common_product(device: Device, name: str) -> Path:
    """server.elf, empty.elf or libmote.a."""
    return _cached_build(device, cache_folder()) / name


def tensor_message(array: Array) -> bytes:
    """A tensor as the runners take it: its extents, then its bytes."""
    rank = abi.constants()["MAX_RANK"]
    return struct.pack(f"<{rank}I", *array.shape, *[0] * (rank - array.ndim)) + array.tobytes()


def _model_source(image: Image, folder: Path) -> str:
    needs = Needs.of(image)
    paths = [
        json.dumps(json.dumps(str(folder / name), ensure_ascii=False), ensure_ascii=False)
        for name in ("image", "inputs")
    ]
    return f"""\
#include "core.h"
#include "model.h"

#ifdef MOTE_CHECKED
{needs.c_table("model_ops", checked=True)}
#else
{needs.c_table("model_ops", checked=False)}
#endif

uint64_t model_arena[{image.arena_bytes // 8} + 3];

__asm__(".pushsection .model, \\"a\\"\\n.balign 8\\n"
        ".global model_image, model_image_end, model_inputs\\n"
        "model_image: .incbin " {paths[0]} "\\nmodel_image_end:\\n"
        "model_inputs: .incbin " {paths[1]} "\\n.popsection");
"""


@dataclass(frozen=True)
class Firmware:
    """Files that last as long as the `built` block."""

    once: Path
    checked: Path  # the same, with the image check; built only on request


@contextmanager
def built(
    device: Device, image: Image, inputs: Sequence[Array], checked: bool = False
) -> Iterator[Firmware]:
    """Firmware that links only the image's handlers, runs it once on `inputs`, and prints."""
    messages = b"".join(m + bytes(-len(m) % 4) for m in map(tensor_message, inputs))
    device.require_room(image, len(messages))
    with tempfile.TemporaryDirectory(prefix="mote-") as temporary:
        folder = Path(temporary)
        (folder / "image").write_bytes(image.data)
        (folder / "inputs").write_bytes(messages)
        (folder / "model.c").write_text(_model_source(image, folder))
        targets = ["once", "checked"] if checked else ["once"]
        _cmake(
            device,
            folder / "build",
            targets,
            MOTE_MODEL=folder,
            MOTE_CORE=common_product(device, "libmote.a"),
        )
        yield Firmware(folder / "build" / "once.elf", folder / "build" / "checked.elf")


def code_bytes(device: Device, elf: Path) -> int:
    """The flash that a firmware takes beyond the empty one, without its image and inputs."""

    def flash(path: Path) -> int:
        rows = map(str.split, run_tool([cross_tool(device, "size"), "-A", path]).splitlines())
        return sum(
            int(row[1]) for row in rows if row and row[0] in (".text", ".data", ".ARM.exidx")
        )

    return flash(elf) - flash(common_product(device, "empty.elf"))
