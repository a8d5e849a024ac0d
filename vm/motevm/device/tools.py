"""Runs the outside programs that a device needs."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from motevm.device.targets import Device
from motevm.errors import MoteError

TIMEOUT_SECONDS = 900


def find_tool(name: str, packages: str) -> str:
    if path := shutil.which(name):
        return path
    raise MoteError(
        f"{name} is not installed; on Debian or Ubuntu: sudo apt-get install {packages}"
    )


def cross_tool(device: Device, name: str) -> str:
    architecture = device.target.architecture
    return find_tool(architecture.tool_prefix + name, architecture.tool_packages)


def qemu_command(device: Device, firmware: Path, *options: str) -> list[str]:
    architecture = device.target.architecture
    qemu = find_tool(architecture.qemu, architecture.qemu_package)
    command = [qemu, *device.board.machine.split(), *options]
    if not architecture.is_linux:
        command += ["-display", "none", "-monitor", "none", "-serial", "none"]
        command += ["-semihosting-config", "enable=on,target=native", "-kernel"]
    return [*command, str(firmware)]


def run_tool(command: Sequence[str | Path]) -> str:
    """The program's output. Any failure is a MoteError that quotes it."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise MoteError(f"{name} gave no answer in {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise MoteError(f"cannot run {name}: {error.strerror}") from None
    if done.returncode:
        tail = "\n".join((done.stderr or done.stdout).strip().splitlines()[-20:])
        raise MoteError(f"{name} failed with exit code {done.returncode}:\n{tail}")
    return done.stdout
