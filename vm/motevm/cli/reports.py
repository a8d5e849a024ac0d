"""Prints results for people. Names from a model are printed as plain text, never as markup."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from motevm.cli.measure import Report
from motevm.isa import Array
from motevm.program import Port

_TOP_CLASSES = 5
_NAME_WIDTH = 32
_FIGURES = {
    "arena_bytes": "RAM (arena)      {:>13,} bytes",
    "stack_bytes": "RAM (stack)      {:>13,} bytes",
    "image_bytes": "flash (image)    {:>13,} bytes",
    "code_bytes": "flash (code)     {:>13,} bytes",
    "checker_bytes": "flash (checker)  {:>13,} bytes more, if linked",
    "multiply_adds": "multiply-adds    {:>13,}",
    "instructions": "instructions     {:>13,}",
    "estimated_cycles": "cycles           {:>13,} (estimate)",
    "estimated_ms": "time             {:>13.3f} ms at {mhz:g} MHz (estimate)",
    "median_ms": "time             {:>13.4f} ms (median of {runs:,} runs)",
}


def printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def print_output(port: Port, values: Array) -> None:
    print(f"{printable(port.alias or port.name)}: {port.tensor.dtype}{list(values.shape)}")
    scale = port.quantization
    is_scores = values.dtype.kind == "f" or (scale and len(scale.scale) == 1)
    if not (is_scores and values.size > 1 and values.shape[-1] == values.size):
        print(f"  {np.array2string(values, threshold=64, prefix='  ')}")
        return
    flat = values.ravel().astype(np.float64)
    for index in np.argsort(-flat, kind="stable")[:_TOP_CLASSES]:
        if scale and values.dtype.kind != "f":
            real = scale.scale[0] * (flat[index] - scale.zero_point[0])
            print(f"  class {index}: {real:.4f} ({flat[index]:.0f})")
        else:
            print(f"  class {index}: {flat[index]:.6g}")


def _print_table(rows: Sequence[Report], numbers: Mapping[str, str]) -> None:
    table = Table("", "instruction", "layer", "result", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in numbers.values():
        table.add_column(title, justify="right")
    for row in rows:
        layer = printable(row["layer"])
        marks = " (run-time)" * row["dynamic"] + " (by row)" * row["streamed"]
        texts = [
            str(row["position"]),
            row["opcode"] + marks,
            layer if len(layer) <= _NAME_WIDTH else "..." + layer[3 - _NAME_WIDTH :],
            printable(row["result"])[:_NAME_WIDTH],
            *(f"{row[key]:,}" if row[key] else "" for key in numbers),
        ]
        table.add_row(*map(Text, texts))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def _print_figures(report: Report) -> None:
    print(f"target {report['target']}, {report['kernels']} kernels")
    for key, line in _FIGURES.items():
        if isinstance(report.get(key), int | float):
            print(line.format(report[key], **report))


def print_inspection(report: Report) -> None:
    for entry in report["entries"]:
        print(f"entry {printable(entry['name'])}")
        for role in ("input", "output"):
            for port in entry[f"{role}s"]:
                alias = f" (or {port['alias']})" if port["alias"] else ""
                kind = f"{port['dtype']}[{', '.join(map(str, port['shape']))}]"
                pairs = zip(port["scale"][:1], port["zero_point"], strict=False)
                scale = "".join(f", scale {scale:.6g}, zero point {zero}" for scale, zero in pairs)
                print(printable(f"  {role} {port['name']}{alias}: {kind}{scale}"))
    columns = {
        "multiply_adds": "multiply-adds",
        "constant_bytes": "constants",
        "live_bytes": "live RAM",
    }
    _print_table(report["instructions"], columns)
    _print_figures(report)


def print_bench(report: Report) -> None:
    if "layers" in report:
        columns = {"multiply_adds": "multiply-adds", "instructions": "instructions"}
        if "estimated_cycles" in report:
            columns["estimated_cycles"] = "cycles (estimate)"
        _print_table(report["layers"], columns)
    _print_figures(report)
