"""The processors that we compile for, and the boards that carry them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from motevm import abi
from motevm.compiler import Image, Options, link
from motevm.errors import MoteError, require
from motevm.program import Program

HOST_FAMILY = "portable"
_RUNNER_RAM = 2560  # the runner's stack and variables


@dataclass(frozen=True)
class Architecture:
    name: str  # its folder in firmware/
    tool_prefix: str
    tool_packages: str
    qemu: str
    qemu_package: str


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
    )
}


@dataclass(frozen=True)
class Board:
    name: str  # its folder in firmware/boards
    target: str
    machine: str  # QEMU's arguments

    def memory(self, region: str) -> range:
        script = (abi.source_folder("firmware") / "boards" / self.name / "memory.ld").read_text()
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
)


@dataclass(frozen=True)
class Device:
    target: Target
    board: Board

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
        return Device(TARGETS[default.target], default) if default else None
    for known in BOARDS:
        if known.name == board:
            require(
                target in (None, known.target), f"board {board} runs {known.target}, not {target}"
            )
            return Device(TARGETS[known.target], known)
    raise MoteError(f"there is no board '{board}'; there are {', '.join(b.name for b in BOARDS)}")
