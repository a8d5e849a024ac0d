"""Runs programs: in the emulator, on the host, or on a device."""

from motevm.runtime.vm import VM

__all__ = ["VM"]
