"""`mote run` on a whole data set: arrays with one more leading axis than the model's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from motevm.isa import Array
from motevm.isa.extents import bounds, show_shape
from motevm.program import Entry, Port
from motevm.runtime import VM
from motevm.runtime.arguments import Arrays


def is_batch(entry: Entry, arrays: Sequence[Array]) -> bool:
    return bool(arrays) and all(map(_holds_samples, entry.inputs, arrays))


def _holds_samples(port: Port, array: Array) -> bool:
    """Along an extra axis, or along a batch axis that the model has fixed at 1."""
    if array.ndim == len(port.shape) > 0 and port.shape[0] == 1 and len(array) > 1:
        array = array[:, None]
    sizes = zip(map(bounds, port.shape), array.shape[1:], strict=False)
    return array.ndim == len(port.shape) + 1 and all(a <= size <= b for (a, b), size in sizes)


def run_batch(vm: VM, arrays: Sequence[Array], entry: str | None) -> Arrays:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("Running", total=len(arrays[0]))
        return vm.run_batch(
            *arrays, entry=entry, progress=lambda done, _: bar.update(task, completed=done)
        )


def print_batch(port: Port, values: Array) -> None:
    shape = show_shape(values.shape[1:])
    print(f"{port.name}: {len(values):,} results of {port.tensor.dtype} {shape}")
