"""The facts behind `mote inspect` and `mote bench`, as the JSON that they print."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from typing import Any

from motevm.compiler import Image
from motevm.compiler.image import multiply_adds
from motevm.device import Device
from motevm.device.profiler import profile
from motevm.isa import Array
from motevm.program import Port
from motevm.runtime import VM

Report = dict[str, Any]
_TIMING_SECONDS = 1.0


def _port(port: Port) -> Report:
    scale = port.quantization
    return {
        "name": port.name,
        "alias": port.alias,
        "dtype": str(port.tensor.dtype),
        "shape": [extent if isinstance(extent, int) else str(extent) for extent in port.shape],
        "scale": list(scale.scale) if scale else [],
        "zero_point": list(scale.zero_point) if scale else [],
    }


def _rows(image: Image) -> list[Report]:
    rows, counted = [], set()
    for position, listed in enumerate(image.listing):
        origin = listed.origin
        computes = origin and origin not in counted and listed.opcode != "EVALUATE"
        rows.append(
            {
                "position": position,
                "opcode": listed.opcode,
                "op": type(origin.op).__name__ if origin else "",
                "layer": listed.layer,
                "result": str(origin.output.type) if origin and origin.outputs else "",
                "dynamic": listed.is_dynamic,
                "streamed": listed.is_streamed,
                "multiply_adds": multiply_adds(origin) if origin and computes else 0,
                "constant_bytes": listed.constant_bytes,
                "live_bytes": image.state_bytes + listed.live_bytes,
            }
        )
        if computes:
            counted.add(origin)
    return rows


def _totals(image: Image, target: str) -> Report:
    return {
        "target": target,
        "kernels": image.family,
        "arena_bytes": image.arena_bytes,
        "state_bytes": image.state_bytes,
        "scratch_bytes": image.scratch_bytes,
        "image_bytes": len(image.data),
        "multiply_adds": sum(map(multiply_adds, image.program.walk())),
    }


def inspection(image: Image, target: str) -> Report:
    entries = [
        {
            "name": entry.name,
            "inputs": [*map(_port, entry.inputs)],
            "outputs": [*map(_port, entry.outputs)],
        }
        for entry in image.program.entries
    ]
    return _totals(image, target) | {"entries": entries, "instructions": _rows(image)}


def device_bench(device: Device, image: Image, inputs: Sequence[Array], mhz: float) -> Report:
    measured = profile(device, image, inputs)

    def costs(instructions: int, cycles: int) -> Report:
        estimates = {"estimated_cycles": cycles, "estimated_ms": cycles / mhz / 1000}
        return {"instructions": instructions} | (estimates if measured.cycles else {})

    layers = [
        row | costs(measured.instructions[position], measured.cycles[position])
        for position, row in enumerate(_rows(image))
        if position in measured.instructions
    ]
    return (
        _totals(image, device.target.name)
        | {name: getattr(measured, name) for name in ("code_bytes", "checker_bytes", "stack_bytes")}
        | costs(measured.instructions.total(), measured.cycles.total())
        | {"mhz": mhz, "layers": layers}
    )


def host_bench(vm: VM, image: Image, target: str, inputs: Sequence[Array]) -> Report:
    vm.run(*inputs)
    times: list[float] = []
    deadline = time.perf_counter() + _TIMING_SECONDS
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        vm.invoke()
        times.append(1000 * (time.perf_counter() - start))
    return _totals(image, target) | {
        "code_bytes": None,
        "stack_bytes": None,
        "runs": len(times),
        "median_ms": statistics.median(times),
        "fastest_ms": min(times),
    }
