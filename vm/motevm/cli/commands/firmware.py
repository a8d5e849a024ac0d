"""mote firmware"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from motevm.cli.inputs import given_or_sample
from motevm.cli.options import (
    Inputs,
    Job,
    Pixels,
)
from motevm.device import firmware
from motevm.errors import MoteError, require
from motevm.files import read_file, write_file


def command(
    job: Job,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .elf to write.")],
    inputs: Inputs = None,
    pixels: Pixels = None,
) -> None:
    """Build a firmware that runs the model once, prints its outputs, and exits.

    The target is cortex-m4 unless you name one. Without INPUT it runs on seeded random values.
    """
    job = job.on_a_device()
    if not job.device:
        raise MoteError(f"firmware is for a microcontroller, not for the {job.target}")
    require(
        output.resolve() != job.model.resolve(), f"{output} is the model; choose another output"
    )
    image = job.image()
    arrays, _ = given_or_sample(image.program.entry(), inputs, pixels)
    with firmware.built(job.device, image, arrays) as files:
        code = firmware.code_bytes(job.device, files.once)
        write_file(output, read_file(files.once))
    print(
        f"{output}: for {job.device.board.name}, with {code:,} bytes of code,"
        f" an image of {len(image.data):,} and an arena of {image.arena_bytes:,}"
    )
