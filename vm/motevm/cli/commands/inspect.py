"""mote inspect"""

from __future__ import annotations

import json

from motevm.cli import measure, reports
from motevm.cli.options import (
    Job,
    Json,
)


def command(
    job: Job,
    as_json: Json = False,
) -> None:
    """List a model's inputs, outputs and linked instructions, with its RAM and flash."""
    report = measure.inspection(job.image(), job.target_name)
    print(json.dumps(report, indent=2)) if as_json else reports.print_inspection(report)
