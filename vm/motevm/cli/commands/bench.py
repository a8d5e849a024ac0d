"""mote bench"""

from __future__ import annotations

import json
from typing import Annotated

import typer

from motevm.cli import measure, reports
from motevm.cli.inputs import given_or_sample
from motevm.cli.options import (
    Inputs,
    Job,
    Json,
    Pixels,
)
from motevm.program.shapes import for_device


def command(
    job: Job,
    inputs: Inputs = None,
    as_json: Json = False,
    mhz: Annotated[float, typer.Option(min=0.001, help="The clock behind estimated times.")] = 120,
    pixels: Pixels = None,
) -> None:
    """Measure one inference: times on the host; instructions, code and stack on a device.

    Without INPUT it runs on seeded random values.
    """
    entry = (for_device(job.program) if job.device else job.program).entry()
    arrays, sizes = given_or_sample(entry, inputs, pixels)
    image = job.image(sizes)
    if job.device:
        report = measure.device_bench(job.device, image, arrays, mhz)
    else:
        with job.vm() as vm:
            report = measure.host_bench(vm, image, job.target_name, arrays)
    print(json.dumps(report, indent=2)) if as_json else reports.print_bench(report)
