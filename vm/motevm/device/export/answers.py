"""A model's self-test: inputs that the device can generate, and the emulator's answers to them.

files/motevm_self_test.c is the other half.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motevm import isa
from motevm.device.export.header import Model
from motevm.errors import MoteError
from motevm.isa import Array, Machine
from motevm.isa.dtypes import COMPLEX64, FLOAT16, FLOAT32
from motevm.isa.extents import largest
from motevm.program import Entry, Port, Program

_SAMPLES = 16  # of an output that need not be exact
_TOLERANCE = {2: 2e-3, 4: 1e-4}  # by a float's bytes; times max(1, the largest magnitude)
_STYLES = 5  # of noise, from the liveliest to all zeros


@dataclass(frozen=True)
class Noise:
    """Each unit of `width` bytes is base + (random & mask)."""

    width: int
    base: int
    mask: int

    def array(self, port: Port, seed: int) -> Array:
        shape = tuple(map(largest, port.shape))
        count = math.prod(shape) * port.dtype.itemsize // self.width
        bits = (np.arange(count, dtype=np.uint32) + np.uint32(seed << 24 & 0xFFFFFFFF)) + 1
        for _ in range(2):
            bits *= np.uint32(0x9E3779B1)
            bits ^= bits >> 15
        units = np.uint32(self.base & 0xFFFFFFFF) + (bits & np.uint32(self.mask))
        return units.astype(f"<u{self.width}").view(port.dtype).reshape(shape)


def _noise(port: Port, style: int) -> Noise:
    """Later styles are tamer, for inputs that are indices or sizes, or must be positive."""
    dtype = port.tensor.dtype
    width = 1 if dtype.is_string else 4 if dtype == COMPLEX64 else dtype.size
    if dtype.is_string or style == _STYLES - 1:
        return Noise(width, 0, 0)
    if dtype in (FLOAT32, COMPLEX64):  # magnitudes from 1/8 to 2, or to 1/2
        return Noise(width, 0x3E000000, (0x81FFFFFF, 0x80FFFFFF, 0x01FFFFFF, 0x00FFFFFF)[style])
    if dtype == FLOAT16:
        return Noise(width, 0x3000, (0x8FFF, 0x87FF, 0x0FFF, 0x07FF)[style])
    low, high = dtype.limits
    if width > 2 or style > 1:  # from 0 to 7; 0 or 1; 1
        return Noise(width, int(style == 3), (7, 7, 1, 0)[style])
    # Full-range noise saturates many classifiers, so the second run stays near the zero point.
    mask = (high - low) >> 3 * style or 1
    zero = port.quantization.zero_point[0] if port.quantization else 0
    return Noise(width, min(max(zero - mask // 2, low), high - mask), mask)


@dataclass(frozen=True)
class Run:
    entry: int
    noises: list[Noise]
    outputs: list[Array]


def known_runs(program: Program) -> list[Run]:
    """Consecutive runs from the initial state, until each entry has given two different answers.

    An entry that the emulator cannot run has none.
    """
    machine, runs = Machine(), list[Run]()
    for position, entry in enumerate(program.entries):
        for style in range(_STYLES):
            noises, states = [_noise(port, style) for port in entry.inputs], dict(machine.states)
            if (outputs := _answer(machine, entry, noises, len(runs))) is None:
                machine.states = states
                continue
            runs.append(Run(position, noises, outputs))
            if answers_differ(program, position, runs):
                break
    return runs


def answers_differ(program: Program, entry: int, runs: list[Run]) -> bool:
    """If not, a build that ignored the entry's inputs would pass the test."""
    answers = zip(*(run.outputs for run in runs if run.entry == entry), strict=True)
    return any(
        not _passes_for(y, first, _margin(program, port, first))
        for port, (first, *others) in zip(program.entries[entry].outputs, answers, strict=False)
        for y in others
    )


def _passes_for(y: Array, answer: Array, margin: float) -> bool:
    if not margin or y.shape != answer.shape:
        return np.array_equal(y, answer)
    at = _sampled(answer)
    return np.allclose(_reals(y)[at], _reals(answer)[at], rtol=0, atol=margin)


def _answer(machine: Machine, entry: Entry, noises: list[Noise], run: int) -> list[Array] | None:
    pairs = enumerate(zip(noises, entry.inputs, strict=True))
    inputs = [noise.array(port, 16 * run + index) for index, (noise, port) in pairs]
    machine.steps, machine.axes = 0, {axis: largest(axis) for axis in entry.axes}
    machine.values.clear()
    try:
        outputs = machine.run(entry.body, inputs)
    except MoteError:
        return None
    # Targets may differ in where a not-a-number spreads.
    return None if any(y.dtype.kind in "fc" and np.isnan(y).any() for y in outputs) else outputs


def _computes_in_floats(program: Program) -> bool:
    """Whether an integer output may hang on the last bit of a float."""
    return any(
        tensor.dtype.numpy.kind in "fc" and not isinstance(instruction.op, isa.TypeCvt)
        for instruction in program.walk()
        for tensor in instruction.outputs
    )


def _ordered(floats: Array) -> Array:
    """Integers that compare as the floats do, so that the test needs no floating point."""
    bits = floats.view(f"<i{floats.itemsize}")
    return np.where(bits < 0, -(bits & np.iinfo(bits.dtype).max), bits)


def _reals(output: Array) -> Array:
    values = np.ravel(output)
    return values.view(np.float32) if values.dtype.kind == "c" else values


def _margin(program: Program, port: Port, output: Array) -> float:
    """How far an element may lie from the emulator's; 0 if all must be exact."""
    values = _reals(output)
    if values.size and values.dtype.kind == "f":
        peak = np.abs(values[np.isfinite(values)]).max(initial=1)
        return _TOLERANCE[values.itemsize] * float(peak)
    is_quantised = values.size and port.quantization and values.itemsize <= 2
    return 1 if is_quantised and _computes_in_floats(program) else 0


def _sampled(output: Array) -> list[int]:
    """Evenly spread elements, and the greatest."""
    values = _reals(output)
    spread = np.linspace(0, values.size - 1, _SAMPLES - 1)
    return sorted({*map(int, spread), int(values.argmax())})


def _samples(output: Array, margin: float) -> Iterator[str]:
    """Some elements, each with the range that it may lie in."""
    values = _reals(output)
    low, high = (values.astype(np.float64) + m for m in (-margin, margin))
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            low, high = (_ordered(end.astype(values.dtype)) for end in (low, high))
    for at in _sampled(output):
        yield f"{{{at}, {int(low[at])}, {int(high[at])}}}"


def _array(kind: str, name: str, rows: list[str], tables: list[str]) -> str:
    """Adds an array to `tables`, and gives the fields that point at it: C has no empty arrays."""
    if not rows:
        return "NULL, 0"
    body = "".join(f"    {row},\n" for row in rows)
    tables.append(f"static const motevm_{kind} {name}[] = {{\n{body}}};\n")
    return f"{name}, {len(rows)}"


def self_test_source(model: Model, runs: list[Run]) -> str:
    tables, rows = list[str](), []
    for number, run in enumerate(runs):
        entry = model.program.entries[run.entry]
        inputs, outputs = [], []
        for port, noise in zip(entry.inputs, run.noises, strict=True):
            shape = ", ".join(str(largest(extent)) for extent in port.shape) or "0"
            base = noise.base & 0xFFFFFFFF
            inputs.append(f"{{{{{shape}}}, {noise.width}, {base:#x}, {noise.mask:#x}}}")
        for index, (port, y) in enumerate(zip(entry.outputs, run.outputs, strict=True)):
            margin = _margin(model.program, port, y)
            samples = list(_samples(y, margin)) if margin else []
            fields = _array("sample", f"samples{number}x{index}", samples, tables)
            outputs.append(
                f"{{{y.nbytes}, {0 if samples else zlib.crc32(y.tobytes()):#x}, {fields}}}"
            )
        given = _array("noise", f"inputs{number}", inputs, tables)
        expected = _array("answer", f"outputs{number}", outputs, tables)
        rows.append(f"{{{run.entry}, {given}, {expected}}}")
    fields = _array("known_run", "runs", rows, tables)
    name, checksum = model.name, zlib.crc32(model.image.data)
    return f"""\
/* What the emulator gave for the model {name}. */
#include "{model.header}"
#include "motevm_self_test.h"

{chr(10).join(tables)}
bool {name}_self_test(mote_vm *vm) {{
    return motevm_crc32({name}_image, sizeof {name}_image) == {checksum:#x} &&
           motevm_gives_answers(vm, {fields});
}}
"""
