"""The processors that we compile for, and the boards that carry them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from motevm import abi
from motevm.compiler import Image, Options, link
from motevm.errors import MoteError, require
from motevm.program import Program

LINUX_REGION_BYTES = 2**28  # for the image, and again for the arena
_RUNNER_RAM = 2560  # the runner's stack and variables


@dataclass(frozen=True)
class Architecture:
    name: str  # its folder in firmware/
    tool_prefix: str
    tool_packages: str
    qemu: str
    qemu_package: str

    @property
    def is_linux(self) -> bool:
        return self.name == "linux"


ARM = Architecture(
    "cortex_m",
    "arm-none-eabi-",
    "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "qemu-system-arm",
    "qemu-system-arm",
)
RISCV = Architecture(
    "riscv",
    "riscv64-unknown-elf-",
    "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
    "qemu-system-riscv32",
    "qemu-system-misc",
)
AARCH64 = Architecture(
    "linux",
    "aarch64-linux-gnu-",
    "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "qemu-aarch64",
    "qemu-user",
)
ARMHF = Architecture(
    "linux",
    "arm-linux-gnueabihf-",
    "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    "qemu-arm",
    "qemu-user",
)


@dataclass(frozen=True)
class Target:
    name: str
    architecture: Architecture
    family: str
    flags: str


def _cortex(name: str, family: str, flags: str) -> Target:
    return Target(name, ARM, family, f"-mcpu={name} -mthumb {flags}")


TARGETS = {
    target.name: target
    for target in (
        _cortex("cortex-m0plus", "portable", "-mfloat-abi=soft"),
        _cortex("cortex-m4", "arm_dsp", "-mfloat-abi=hard -mfpu=fpv4-sp-d16"),
        _cortex("cortex-m7", "arm_dsp", "-mfloat-abi=hard -mfpu=fpv5-sp-d16"),
        _cortex("cortex-m33", "arm_dsp", "-mfloat-abi=hard -mfpu=fpv5-sp-d16"),
        _cortex("cortex-m55", "helium", "-mfloat-abi=hard"),
        Target("rv32imc", RISCV, "portable", "-march=rv32imc -mabi=ilp32 --specs=picolibc.specs"),
        Target("aarch64", AARCH64, "neon", ""),
        Target("armv7a", ARMHF, "neon", "-march=armv7-a -mfpu=neon-vfpv4 -mfp16-format=ieee"),
    )
}


@dataclass(frozen=True)
class Board:
    name: str  # without Linux, its folder in firmware/boards
    target: str
    machine: str  # QEMU's arguments
    family: str | None = None  # where it can run faster kernels than its whole target can

    @property
    def folder(self) -> Path:
        return abi.source_folder("firmware") / "boards" / self.name

    def memory(self, region: str) -> range:
        if TARGETS[self.target].architecture.is_linux:
            return range(LINUX_REGION_BYTES)
        script = (self.folder / "memory.ld").read_text()
        found = re.search(rf"{region} .*ORIGIN = (\w+), LENGTH = (\d+)K", script)
        assert found, f"{self.name} has no {region}"
        return range(int(found[1], 0), int(found[1], 0) + 1024 * int(found[2]))


# A target's first board is its default.
BOARDS = (
    Board("mps2-an385", "cortex-m0plus", "-M mps2-an385"),
    Board("microbit", "cortex-m0plus", "-M microbit"),
    Board("mps2-an386", "cortex-m4", "-M mps2-an386"),
    Board("mps2-an500", "cortex-m7", "-M mps2-an500"),
    Board("mps2-an505", "cortex-m33", "-M mps2-an505"),
    Board("mps3-an547", "cortex-m55", "-M mps3-an547"),
    Board("riscv-virt", "rv32imc", "-M virt -bios none"),
    Board("linux-a53", "aarch64", "-cpu cortex-a53"),
    Board("linux-a76", "aarch64", "-cpu cortex-a76", "neon_dot"),
    Board("linux-a7", "armv7a", "-cpu cortex-a7"),
)


@dataclass(frozen=True)
class Device:
    target: Target
    board: Board

    @staticmethod
    def of(board: Board) -> Device:
        target = TARGETS[board.target]
        return Device(replace(target, family=board.family or target.family), board)

    def link(self, program: Program, options: Options) -> Image:
        return link(program, self.target.family, options)

    def require_room(self, image: Image, extra_flash: int = 0) -> None:
        flash, ram = len(self.board.memory("MODEL")), len(self.board.memory("RAM")) - _RUNNER_RAM
        require(
            len(image.data) + extra_flash <= flash and image.arena_bytes <= ram,
            f"the model needs {len(image.data) + extra_flash:,} bytes of flash and"
            f" {image.arena_bytes:,} of RAM;"
            f" board {self.board.name} has {flash:,} and {ram:,} for it",
        )


def find_device(target: str | None, board: str | None = None) -> Device | None:
    """None for the host and the emulator. A board implies its target."""
    names = ("host", "emulator", *TARGETS)
    require(
        target in (None, *names), f"there is no target '{target}'; there are {', '.join(names)}"
    )
    if board is None:
        default = next((b for b in BOARDS if b.target == target), None)
        return Device.of(default) if default else None
    for known in BOARDS:
        if known.name == board:
            require(
                target in (None, known.target), f"board {board} runs {known.target}, not {target}"
            )
            return Device.of(known)
    raise MoteError(f"there is no board '{board}'; there are {', '.join(b.name for b in BOARDS)}")
