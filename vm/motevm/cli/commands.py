"""The subcommands."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from motevm.cli import batch, measure, reports
from motevm.cli.inputs import read_inputs, sample_inputs
from motevm.cli.options import (
    Board,
    Inputs,
    Job,
    Json,
    Model,
    Optimize,
    Pixels,
    RamLimit,
    Shape,
    Target,
)
from motevm.device import firmware
from motevm.errors import MoteError, require
from motevm.files import read_file, write_file
from motevm.formats import save
from motevm.isa import Array
from motevm.program import Entry
from motevm.program.shapes import for_device
from motevm.runtime.arguments import match_inputs
from motevm.runtime.backend import AxisSizes

app = typer.Typer(
    help="Run neural networks on microcontrollers, and emulate them exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command("compile")
def compile_model(
    model: Model,
    output: Annotated[
        Path, typer.Option("-o", "--output", help="A .mote or .masm; with --target, an .img.")
    ],
    target: Target = None,
    board: Board = None,
    optimize: Optimize = "speed",
    ram_limit: RamLimit = None,
    shape: Shape = None,
) -> None:
    """Save a model as a program, or link it into an image for one target."""
    job, wants_image = (
        Job(model, target, board, optimize, ram_limit, shape),
        output.suffix.lower() == ".img",
    )
    if not (target or board or wants_image):
        require(
            ram_limit is None and optimize == "speed",
            "memory is planned only in an image: add --target",
        )
        return save(job.program, output)
    require(target or board, f"an image is for one target: add --target to write {output}")
    require(wants_image, f"--target makes an image, so {output} must end in .img")
    require(target != "emulator", "the emulator runs programs, not images")
    image = job.image()
    write_file(output, image.data)
    print(
        f"{output}: {len(image.data):,} bytes of flash; it needs {image.arena_bytes:,} bytes of RAM"
    )


@app.command()
def run(
    model: Model,
    inputs: Inputs = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the outputs as .npz.")
    ] = None,
    entry: Annotated[
        str | None, typer.Option(metavar="NAME", help="An entry point other than the first.")
    ] = None,
    pixels: Pixels = None,
    target: Target = None,
    board: Board = None,
    optimize: Optimize = "speed",
    ram_limit: RamLimit = None,
    shape: Shape = None,
) -> None:
    """Run a model once and print its top classes. Float input is quantised by the model's scale.

    Arrays with one more leading axis are a data set: every sample runs, and -o saves the results.
    """
    job = Job(model, target, board, optimize, ram_limit, shape)
    require(
        not output or output.suffix.lower() == ".npz", f"outputs are saved as .npz, not as {output}"
    )
    chosen = job.program.entry(entry)
    arrays = read_inputs(chosen, inputs or [], pixels)
    if not (is_batch := batch.is_batch(chosen, arrays)):
        arrays, _ = match_inputs(chosen, arrays, {})
    with job.vm() as vm:
        results = batch.run_batch(vm, arrays, entry) if is_batch else vm.run(*arrays, entry=entry)
    if output:
        write_file(
            output, _npz({port.name: x for port, x in zip(chosen.outputs, results, strict=True)})
        )
    for port, values in zip(chosen.outputs, results, strict=True):
        (batch.print_batch if is_batch else reports.print_output)(port, values)


def _npz(arrays: dict[str, Array]) -> bytes:
    # np.savez would take an output named "file" for its own argument.
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return content.getvalue()


@app.command()
def inspect(
    model: Model,
    as_json: Json = False,
    target: Target = None,
    board: Board = None,
    optimize: Optimize = "speed",
    ram_limit: RamLimit = None,
    shape: Shape = None,
) -> None:
    """List a model's inputs, outputs and linked instructions, with its RAM and flash."""
    job = Job(model, target, board, optimize, ram_limit, shape)
    report = measure.inspection(job.image(), job.target_name)
    print(json.dumps(report, indent=2)) if as_json else reports.print_inspection(report)


def _given_or_sample(
    entry: Entry, inputs: list[str] | None, pixels: Pixels
) -> tuple[list[Array], AxisSizes]:
    arrays = read_inputs(entry, inputs, pixels) if inputs else sample_inputs(entry)
    return match_inputs(entry, arrays, {})


@app.command()
def bench(
    model: Model,
    inputs: Inputs = None,
    as_json: Json = False,
    mhz: Annotated[float, typer.Option(min=0.001, help="The clock behind estimated times.")] = 120,
    pixels: Pixels = None,
    target: Target = None,
    board: Board = None,
    optimize: Optimize = "speed",
    ram_limit: RamLimit = None,
    shape: Shape = None,
) -> None:
    """Measure one inference: times on the host; instructions, code and stack on a device.

    Without INPUT it runs on seeded random values.
    """
    job = Job(model, target, board, optimize, ram_limit, shape)
    entry = (for_device(job.program) if job.device else job.program).entry()
    arrays, sizes = _given_or_sample(entry, inputs, pixels)
    image = job.image(sizes)
    if job.device:
        report = measure.device_bench(job.device, image, arrays, mhz)
    else:
        with job.vm() as vm:
            report = measure.host_bench(vm, image, job.target_name, arrays)
    print(json.dumps(report, indent=2)) if as_json else reports.print_bench(report)


@app.command("firmware")
def build_firmware(
    model: Model,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .elf to write.")],
    inputs: Inputs = None,
    pixels: Pixels = None,
    target: Target = None,
    board: Board = None,
    optimize: Optimize = "speed",
    ram_limit: RamLimit = None,
    shape: Shape = None,
) -> None:
    """Build a firmware that runs the model once, prints its outputs, and exits.

    The target is cortex-m4 unless you name one. Without INPUT it runs on seeded random values.
    """
    job = Job(model, target or (None if board else "cortex-m4"), board, optimize, ram_limit, shape)
    if not job.device:
        raise MoteError(f"firmware is for a microcontroller, not for the {target}")
    require(output.resolve() != model.resolve(), f"{output} is the model; choose another output")
    image = job.image()
    arrays, _ = _given_or_sample(image.program.entry(), inputs, pixels)
    with firmware.built(job.device, image, arrays) as files:
        code = firmware.code_bytes(job.device, files.once)
        write_file(output, read_file(files.once))
    print(
        f"{output}: for {job.device.board.name}, with {code:,} bytes of code,"
        f" an image of {len(image.data):,} and an arena of {image.arena_bytes:,}"
    )
