"""The subcommands. Each is the function `command` of the module that bears its name."""

from __future__ import annotations

import importlib.metadata
import pkgutil
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from inspect import Parameter, Signature, getdoc, signature
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperArgument, TyperCommand

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _mote(
    version: Annotated[bool, typer.Option("--version", help="Print the release.")] = False,
) -> None:
    """Run neural networks on microcontrollers, and emulate them exactly."""
    if version:
        print("motevm", importlib.metadata.version("motevm"))
        raise typer.Exit


class _Command(TyperCommand):
    """Its help shows arguments by name alone. They are `hidden`, or typer adds Python's types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = (p for p in self.params if isinstance(p, TyperArgument))
        with formatter.section("Arguments"):
            formatter.write_dl([(p.metavar, p.help) for p in arguments])
        super().format_options(ctx, formatter)


def _fields(group: Any, without: Collection[str]) -> list[Parameter]:
    hints, fields = get_type_hints(group, include_extras=True), signature(group).parameters
    return [p.replace(annotation=hints[name]) for name, p in fields.items() if name not in without]


def _flattened(command: Callable[..., None], without: Collection[str]) -> Callable[..., None]:
    """The command as typer wants it, with a dataclass's fields in place of the dataclass."""
    parameters = signature(command, eval_str=True).parameters.values()
    groups = {p: _fields(p.annotation, without) for p in parameters if is_dataclass(p.annotation)}

    def call(**given: Any) -> None:
        for group, fields in groups.items():
            given[group.name] = group.annotation(**{p.name: given.pop(p.name) for p in fields})
        command(**given)

    # The help lists what is required, then the command's own flags, then the shared ones.
    shared = [field for fields in groups.values() for field in fields]
    required = [p for p in shared if p.default is p.empty]
    own = [p for p in parameters if p not in groups]
    flat = [*required, *own, *(p for p in shared if p not in required)]
    call.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    return call


for _name in (module.name for module in pkgutil.iter_modules(__path__)):
    _module = importlib.import_module(f"{__name__}.{_name}")
    _help = getdoc(_module.command) or ""
    app.command(_name, cls=_Command, help=_help, short_help=_help.partition("\n")[0])(
        _flattened(_module.command, getattr(_module, "WITHOUT_FLAGS", ()))
    )
