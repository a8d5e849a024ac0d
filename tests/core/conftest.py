"""The plain C library, built by the root CMakeLists.txt with no Python, and used through mote.h."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

from motevm.abi.headers import declarations
from motevm.compiler import Options, link
from support import ROOT

ffi = declarations()
FLAGS = os.environ.get("MOTE_TEST_CFLAGS", "")  # from `make coverage`


class Core:
    def __init__(self, path):
        self.ffi, self.lib = ffi, ffi.dlopen(path)
        # cffi cannot take the address of a constant whose type it does not know.
        table = ctypes.c_char.in_dll(ctypes.CDLL(path), "mote_all_ops")
        self.ops = ffi.cast("mote_ops *", ctypes.addressof(table))

    def check(self, data):
        """(status, the instruction that it names)"""
        position = ffi.new("uint32_t *")
        return self.lib.mote_check(aligned(bytes(data)), len(data), self.ops, position), position[0]

    def vm(self, program, scratch=None):
        return Vm(self, link(program, "portable", Options()), scratch)


def aligned(data):
    memory = ffi.new("uint64_t[]", len(data) // 8 + 1)
    ffi.memmove(memory, data, len(data))
    return memory


class Vm:
    def __init__(self, core, image, scratch):
        self.lib, self.image, self.handle = core.lib, image, ffi.new("mote_vm *")
        self.code, self.state = aligned(image.data), aligned(bytes(image.state_bytes))
        self.scratch = scratch or aligned(bytes(image.scratch_bytes))
        sizes = (self.state, image.state_bytes, self.scratch, ffi.sizeof(self.scratch))
        assert self.lib.mote_init(self.handle, self.code, core.ops, *sizes) == self.lib.MOTE_OK

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.lib, f"mote_{name}")(self.handle, *arguments)

    def tensor(self, role, index):
        tensor = ffi.new("mote_tensor *")
        assert getattr(self, role)(index, tensor) == self.lib.MOTE_OK
        return tensor

    def array(self, role, index, dtype=np.int32):
        tensor = self.tensor(role, index)
        shape = tuple(tensor.shape)[: tensor.rank]
        return np.frombuffer(ffi.buffer(tensor.data, tensor.bytes), dtype).reshape(shape)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    build = tmp_path_factory.mktemp("core")
    settings = ["-DCMAKE_POSITION_INDEPENDENT_CODE=ON", "-DCMAKE_BUILD_TYPE=MinSizeRel"]
    settings += [f"-DCMAKE_C_FLAGS={FLAGS}", "-DCMAKE_BUILD_TYPE=Debug"] if FLAGS else []
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *settings], check=True)
    subprocess.run(["cmake", "--build", build, "--parallel", "2"], check=True)
    return next(build.rglob("libmote.a"))


@pytest.fixture(scope="session")
def core(archive):
    shared = archive.with_suffix(".so")
    whole = ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
    subprocess.run(["cc", "-shared", *FLAGS.split(), *whole, "-lm", "-o", shared], check=True)
    return Core(str(shared))
