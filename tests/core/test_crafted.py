"""What becomes of images that were made to do harm."""

import pytest

from core.crafted import crafted
from motevm import abi

CASES = crafted()


def started(core, name):
    """(mote_init's status, the VM, and what must outlive it)"""
    data, vm = CASES[name][0], core.ffi.new("mote_vm *")
    image, scratch = core.ffi.new("uint64_t[]", len(data) // 8 + 1), core.ffi.new("uint64_t[32]")
    core.ffi.memmove(image, data, len(data))
    return core.lib.mote_init(vm, image, core.ops, scratch, 0, scratch, 256), vm, (image, scratch)


@pytest.mark.parametrize("name", CASES)
def test_the_check_tells_them_from_their_harmless_twins(core, name):
    data, status = CASES[name]
    assert core.check(data)[0] == abi.constants()[status]


def test_a_slice_of_nothing_runs_and_writes_nothing(core):
    status, vm, (_, scratch) = started(core, "a slice of nothing")
    scratch[0:32] = range(32)
    assert status == core.lib.mote_run(vm) == core.lib.MOTE_OK
    assert list(scratch) == list(range(32))


def test_a_reset_that_loops_is_stopped_at_the_length_of_the_code(core):
    (status, vm, _memory), steps = started(core, "a reset that loops"), []
    hook = core.ffi.callback("mote_hook", lambda *_: steps.append(1))
    core.lib.mote_set_hook(vm, hook, core.ffi.NULL)
    assert status == core.lib.mote_reset(vm) == core.lib.MOTE_LIMIT_REACHED
    assert len(steps) == abi.unpack("mote_header", CASES["a reset that loops"][0]).code_end // 4
