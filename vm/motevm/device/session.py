"""A conversation with the server firmware (firmware/runner/server.c) under QEMU."""

from __future__ import annotations

import math
import os
import select
import shutil
import struct
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motevm import abi
from motevm.compiler import Image
from motevm.device.firmware import server_for, tensor_message
from motevm.device.needs import Needs
from motevm.device.targets import Device
from motevm.device.tools import qemu_command, timeout_seconds
from motevm.errors import MoteError
from motevm.isa import Array

_RESET, _RUN = 1, 2
_FAULT, _OVERRUN, _TRACE = 100, 101, 102


class Session:
    def __init__(self, device: Device, image: Image) -> None:
        device.require_room(image)
        command = qemu_command(device, server_for(device, Needs.of(image)))
        self.image = image
        folder = Path(tempfile.mkdtemp(prefix="mote-"))
        (folder / "image").write_bytes(image.data)
        loader = f"loader,file=image,addr={device.board.memory('MODEL').start},force-raw=on"
        command += ["image"] if device.target.architecture.is_linux else ["-device", loader]
        pipe = subprocess.PIPE
        self._qemu = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        )
        self.close = weakref.finalize(self, _stop, self._qemu, folder)
        try:
            self._await_success()
        except BaseException:
            self.close()
            raise

    def reset(self) -> None:
        self._send(struct.pack("<4I", _RESET, 0, 0, 0))
        self._await_success()

    def run(
        self, entry: int, inputs: Sequence[Array], limit: int, trace: list[int] | None = None
    ) -> list[Array]:
        """The outputs. `trace` receives the position of each instruction that was executed."""
        try:
            request = struct.pack("<4I", _RUN, entry, limit, trace is not None)
            self._send(request + b"".join(map(tensor_message, inputs)))
            self._await_success(trace)
            return [
                self._tensor(port.dtype, len(port.shape))
                for port in self.image.program.entries[entry].outputs
            ]
        except KeyboardInterrupt:
            self.close()  # its answer would be taken for the next request's
            raise

    def _tensor(self, dtype: np.dtype, rank: int) -> Array:
        shape = self._words(abi.constants()["MAX_RANK"])[:rank]
        return np.frombuffer(self._receive(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)

    def _await_success(self, trace: list[int] | None = None) -> None:
        code, detail = self._words(2)
        while code == _TRACE and trace is not None:
            trace.append(detail)
            code, detail = self._words(2)
        if code in (_FAULT, _OVERRUN):
            self.close()
            raise MoteError(
                f"the device faulted at address {detail:#010x}"
                if code == _FAULT
                else "the device wrote outside its arena"
            )
        self.image.require_success(code, detail)

    def _words(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self._receive(4 * count))

    def _send(self, message: bytes) -> None:
        assert self._qemu.stdin
        if not self.close.alive:
            raise MoteError("the device has stopped; make a new VM")
        rest = memoryview(message)
        try:
            while rest:
                rest = rest[self._qemu.stdin.write(rest) :]
        except BrokenPipeError:
            raise self._lost() from None

    def _receive(self, size: int) -> bytearray:
        assert self._qemu.stdout
        received, poll = bytearray(), select.poll()
        poll.register(self._qemu.stdout, select.POLLIN)
        while len(received) < size:
            if not poll.poll(1000 * timeout_seconds()):
                self.close()
                raise MoteError(f"the device gave no answer in {timeout_seconds()} s")
            if not (piece := os.read(self._qemu.stdout.fileno(), size - len(received))):
                raise self._lost()
            received += piece
        return received

    def _lost(self) -> MoteError:
        assert self._qemu.stderr
        self._qemu.kill()
        complaint = self._qemu.stderr.read().decode(errors="replace").strip()
        self.close()
        return MoteError(f"QEMU stopped: {complaint or 'it gave no reason'}")


def _stop(qemu: subprocess.Popen[bytes], folder: Path) -> None:
    with qemu:
        qemu.kill()
    shutil.rmtree(folder, ignore_errors=True)
