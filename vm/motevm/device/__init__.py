"""Microcontrollers: their targets and boards, building firmware, and running it under QEMU."""

from motevm.device.targets import TARGETS, Device, find_device

__all__ = ["TARGETS", "Device", "find_device"]
