"""The subcommands. Each is the function `command` of the module that bears its name."""

from __future__ import annotations

import importlib
import pkgutil

import typer

from motevm.cli.options import with_shared_flags

app = typer.Typer(
    help="Run neural networks on microcontrollers, and emulate them exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for _name in (module.name for module in pkgutil.iter_modules(__path__)):
    _module = importlib.import_module(f"{__name__}.{_name}")
    app.command(_name)(with_shared_flags(_module.command, getattr(_module, "WITHOUT_FLAGS", ())))
