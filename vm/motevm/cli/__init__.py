"""The `mote` command."""

import sys

from motevm.cli.commands import app
from motevm.errors import MoteError


def main() -> None:
    try:
        app(prog_name="mote")
    except MoteError as error:
        sys.exit(f"mote: {error}")
    except MemoryError:
        sys.exit("mote: out of memory")
