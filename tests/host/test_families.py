"""Every kernel family of the host gives the emulator's answers."""

import pytest

import motevm
from host.vector_sweeps import SWEEPS
from motevm.runtime.cores import host_family, usable_cores
from random_programs import random_chain, random_program
from support import DIGITS, run_everywhere


@pytest.mark.parametrize("sweep", SWEEPS)
def test_sweep(family, sweep):
    assert host_family() == family
    SWEEPS[sweep]().check("host")


def test_random_programs(family):
    for seed in range(2000, 2008):
        run_everywhere(*random_program(seed), ["host"])
        run_everywhere(*random_chain(seed), ["host"], optimize=("speed", "ram")[seed % 2])


def test_the_default_is_the_first_usable_family_and_portable_is_the_last(monkeypatch):
    monkeypatch.delenv("MOTE_KERNELS", raising=False)
    names = list(usable_cores())
    assert (host_family(), "portable") == (names[0], names[-1])


@pytest.mark.parametrize("name", ["helium", "avx3"])
def test_a_family_that_the_processor_lacks_is_refused(monkeypatch, name):
    monkeypatch.setenv("MOTE_KERNELS", name)
    with pytest.raises(motevm.MoteError, match=f"asks for '{name}', but .* runs only .*portable"):
        motevm.VM(motevm.load(DIGITS))


def test_a_vm_keeps_its_family_when_it_links_for_another_batch_size(monkeypatch):
    b = motevm.Builder()
    b.output("y", -b.input("x", (None, 2)))
    with motevm.VM(b.build()) as vm:
        monkeypatch.setenv("MOTE_KERNELS", "helium")
        assert vm.run([[1, 2], [3, 4]])[0].tolist() == [[-1, -2], [-3, -4]]
