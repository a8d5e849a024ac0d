"""mote run"""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from motevm.cli import batch, reports
from motevm.cli.inputs import read_inputs
from motevm.cli.options import (
    Inputs,
    Job,
    Pixels,
)
from motevm.errors import require
from motevm.files import write_file
from motevm.isa import Array
from motevm.runtime.arguments import match_inputs


def command(
    job: Job,
    inputs: Inputs = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the outputs as .npz.")
    ] = None,
    entry: Annotated[
        str | None, typer.Option(metavar="NAME", help="An entry point other than the first.")
    ] = None,
    pixels: Pixels = None,
) -> None:
    """Run a model once and print its top classes. Float input is quantised by the model's scale.

    Arrays with one more leading axis are a data set: every sample runs, and -o saves the results.
    """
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
