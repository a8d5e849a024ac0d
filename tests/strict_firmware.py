"""Builds the firmware of every target, and a model's, with warnings as errors."""

from dataclasses import replace

import motevm
from motevm.cli.inputs import sample_inputs
from motevm.compiler import Options
from motevm.device import TARGETS, find_device, firmware
from support import DIGITS

for name, target in TARGETS.items():
    device = replace(find_device(name), target=replace(target, flags=f"{target.flags} -Werror"))
    image = device.link(motevm.load(DIGITS), Options())
    with firmware.built(device, image, sample_inputs(image.program.entry()), checked=True):
        print(f"{name}: no warnings")
