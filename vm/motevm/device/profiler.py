"""Counts what one inference executes, from QEMU's log of the blocks that it runs."""

from __future__ import annotations

import io
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from motevm.compiler import Image
from motevm.device import firmware
from motevm.device.conversation import Reply
from motevm.device.session import Session
from motevm.device.targets import ARM, Device
from motevm.device.timing import TIMING_MODELS, Assembly, TimingModel
from motevm.device.tools import TimedPipe, cross_tool, qemu_command, run_tool, started
from motevm.errors import MoteError
from motevm.isa import Array
from motevm.isa.machine import INSTRUCTION_LIMIT


@dataclass
class Profile:
    """Counts are keyed by position in the image's listing. Cycles, if any, are estimates."""

    code_bytes: int
    checker_bytes: int
    stack_bytes: int
    instructions: Counter[int] = field(default_factory=Counter)
    cycles: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Block:
    start: int
    end: int
    instructions: int
    cycles: int
    function: str


class _Disassembly:
    def __init__(self, device: Device, elf: Path) -> None:
        dialect = ["-m", "armv8.1-m.main"] if device.target.architecture is ARM else []
        self.code: dict[int, tuple[Assembly, str]] = {}
        self.functions: dict[str, int] = {}
        function = ""
        for line in run_tool([cross_tool(device, "objdump"), *dialect, "-d", elf]).splitlines():
            place, *columns = line.split("\t")
            if heading := re.fullmatch(r"(\w+) <(.+)>:", line):
                function = heading[2]
                self.functions[function] = int(heading[1], 16)
            elif len(columns) >= 2:
                encoding, mnemonic, operands, *_ = *columns, ""
                assembly = Assembly(mnemonic.strip(), operands, len("".join(encoding.split())) // 2)
                self.code[int(place.rstrip(":"), 16)] = (assembly, function)

    def block(self, addresses: list[int], timing: TimingModel | None) -> _Block:
        known = [address for address in addresses if address in self.code]
        if not known:  # a boot ROM
            return _Block(addresses[0], 0, 0, 0, "")
        code = [self.code[address][0] for address in known]
        cycles = timing.straight_run(code) if timing else 0
        return _Block(
            addresses[0], known[-1] + code[-1].size, len(code), cycles, self.code[known[-1]][1]
        )


def _executed(
    log: Iterable[bytes], disassembly: _Disassembly, timing: TimingModel | None
) -> Iterator[_Block]:
    """QEMU lists a block's addresses when it translates it, and names it each time that it runs."""
    blocks: dict[bytes, _Block] = {}
    addresses: list[int] = []
    for line in log:
        if line.startswith(b"Trace"):
            if addresses:
                blocks[line], addresses = disassembly.block(addresses, timing), []
            yield blocks[line]
        elif line.startswith(b"0x"):
            addresses.append(int(line.partition(b":")[0], 16))


def _count(device: Device, elf: Path, order: list[int], result: Profile) -> None:
    disassembly, timing = _Disassembly(device, elf), TIMING_MODELS.get(device.target.name)
    entry, refill = disassembly.functions["mote_run"], timing.refill if timing else 0
    handlers = {at for name, at in disassembly.functions.items() if name.startswith("mote_op_")}
    command = qemu_command(device, elf, "-d", "in_asm,exec,nochain")
    quiet = subprocess.DEVNULL
    with started(command, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE) as qemu:
        try:
            log = io.BufferedReader(TimedPipe(qemu.stderr, "QEMU"), 2**16)
            blocks = _executed(log, disassembly, timing)
            previous = next(blocks)
            while (block := next(blocks)).start != entry:
                previous = block
            finish, positions, position = previous.end, iter(order), order[0]
            while block.start != finish:
                if block.start in handlers and previous.function.startswith("mote_run"):
                    position = next(positions)
                previous, block = block, next(blocks)
                result.instructions[position] += previous.instructions
                result.cycles[position] += previous.cycles + refill * (block.start != previous.end)
        except StopIteration:
            raise MoteError("the firmware stopped before its inference ended") from None
    if not timing:
        result.cycles.clear()


def profile(device: Device, image: Image, inputs: Sequence[Array]) -> Profile:
    """Measure the firmware that `mote firmware` builds."""
    trace: list[Reply] = []
    with Session(device, image) as session:
        session.run(0, inputs, INSTRUCTION_LIMIT, trace)
    with firmware.built(device, image, inputs, checked=True) as files:
        assert files.checked
        plain, checked = (firmware.code_bytes(device, elf) for elf in (files.once, files.checked))
        stack_bytes = int(run_tool(qemu_command(device, files.once)).split()[-1])
        result = Profile(plain, checked - plain, stack_bytes)
        _count(device, files.once, [step.position for step in trace], result)
    return result
