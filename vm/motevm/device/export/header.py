"""A model's header. Users build on these names, so they may grow but never change."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motevm.compiler import Image
from motevm.device.export.names import Namespace, commented, words
from motevm.isa.dtypes import COMPLEX64
from motevm.isa.extents import bounds, largest
from motevm.program import Entry, Port, Program

MODEL_ENDINGS = (
    *("", "_init", "_self_test", "_self_test_runs", "_image", "_image_bytes", "_image_section"),
    *("_state", "_state_bytes", "_scratch_bytes", "_arena_bytes", "_arena_alignment"),
    *("_run", "_entry", "_example"),
)
_ENTRY_ENDINGS = ("_run", "_entry")
_PORT_ENDINGS = (
    *("", "_index", "_count", "_bytes", "_rank", "_shape", "_min_shape", "_resize", "_size"),
    *("_scale", "_zero_point", "_scales", "_zero_points", "_quantized_axis"),
)
_SIDES = ("input", "output")


@dataclass(frozen=True)
class NamedPort:
    port: Port
    side: str
    index: int
    names: tuple[str, ...]  # its own; then a short one, if it is alone on its side


@dataclass(frozen=True)
class NamedEntry:
    entry: Entry
    index: int
    name: str
    ports: tuple[NamedPort, ...]


@dataclass(frozen=True)
class Model:
    name: str
    program: Program  # before the passes
    image: Image
    entries: tuple[NamedEntry, ...]

    @property
    def header(self) -> str:
        return f"mote_{self.name}.h"


def name_model(name: str, program: Program, image: Image, namespace: Namespace) -> Model:
    entries = []
    for position, entry in enumerate(image.program.entries):
        stem = name
        if len(program.entries) > 1:
            stem = namespace.claim(f"{name}_{words(entry.name, 'entry')}", _ENTRY_ENDINGS)
        ports = []
        for side, members in zip(_SIDES, (entry.inputs, entry.outputs), strict=True):
            short = [namespace.claim(f"{stem}_{side}", _PORT_ENDINGS)] if len(members) == 1 else []
            for index, port in enumerate(members):
                wanted = f"{stem}_{side}_{words(port.alias or port.name, str(index))}"
                names = (namespace.claim(wanted, _PORT_ENDINGS), *short)
                ports.append(NamedPort(port, side, index, names))
        entries.append(NamedEntry(entry, position, stem, tuple(ports)))
    return Model(name, program, image, tuple(entries))


def element_type(port: Port) -> str:
    """C++ has no _Complex, so a complex number is two floats."""
    return "float" if port.tensor.dtype == COMPLEX64 else port.tensor.dtype.c


def _float(value: float) -> str:
    number = np.float32(value)
    return f"({number!s}f)" if np.isfinite(number) else "(0.0f)"


def _list(items: Iterator[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "1") + "}"


def _is_dynamic(port: Port) -> bool:
    return not all(isinstance(extent, int) for extent in port.shape)


def _facts(named: NamedPort) -> dict[str, object]:
    port = named.port
    count = math.prod(map(largest, port.shape))
    facts: dict[str, object] = {
        "INDEX": named.index,
        "COUNT": count,
        "BYTES": count * port.dtype.itemsize,
        "RANK": len(port.shape),
        "SHAPE": _list(map(largest, port.shape)),
    }
    if _is_dynamic(port):
        facts["MIN_SHAPE"] = _list(int(max(bounds(extent)[0], 0)) for extent in port.shape)
    if (scales := port.quantization) and len(scales.scale) == 1:
        facts |= {"SCALE": _float(scales.scale[0]), "ZERO_POINT": f"({scales.zero_point[0]})"}
    elif scales:
        facts["SCALES"] = _list(map(_float, scales.scale))
        facts["ZERO_POINTS"] = _list(iter(scales.zero_point))
        facts["QUANTIZED_AXIS"] = scales.axis
    return facts


def _functions(named: NamedPort, entry: int, name: str) -> str:
    is_input, place = named.side == "input", f"vm, {entry}, {named.index}"
    pointer = f"{'' if is_input else 'const '}{element_type(named.port)} *"
    text = f"""\
static inline {pointer}{name}(const mote_vm *vm) {{
    return ({pointer})motevm_{named.side}({place}).data;
}}
"""
    if _is_dynamic(named.port):
        text += f"""\
static inline uint32_t {name}_size(const mote_vm *vm, uint32_t axis) {{
    return motevm_size(motevm_{named.side}({place}), axis);
}}
"""
    if _is_dynamic(named.port) and is_input:
        text += f"""\
static inline mote_status {name}_resize(mote_vm *vm, uint32_t axis, uint32_t size) {{
    return motevm_resize({place}, axis, size);
}}
"""
    return text


def _port(named: NamedPort, entry: int) -> str:
    port, (name, *short) = named.port, named.names
    spans = ((int(max(bounds(extent)[0], 0)), largest(extent)) for extent in port.shape)
    shape = ", ".join(str(high) if low == high else f"{low}..{high}" for low, high in spans)
    title = f'{named.side.capitalize()} "{commented(port.alias or port.name)}"'
    facts = _facts(named)
    text = f"/* {title}: {port.tensor.dtype}[{shape}] */\n"
    text += "".join(f"#define {name.upper()}_{key} {value}\n" for key, value in facts.items())
    text += _functions(named, entry, name)
    for alias in short:
        text += f"\n/* The same, as the only {named.side}. */\n"
        text += "".join(f"#define {alias.upper()}_{key} {name.upper()}_{key}\n" for key in facts)
        text += _functions(named, entry, alias)
    return text


def _entry(named: NamedEntry) -> str:
    run = f"""\
/* ---- Entry point "{commented(named.entry.name)}" ---- */

#define {named.name.upper()}_ENTRY {named.index}

/* One inference. It may destroy the inputs. */
static inline mote_status {named.name}_run(mote_vm *vm) {{
    return motevm_run(vm, {named.index});
}}
"""
    return "\n".join([run, *(_port(port, named.index) for port in named.ports)])


def header(model: Model, test_runs: int) -> str:
    name, macro, image = model.name, model.name.upper(), model.image
    checks = (
        "Whether the image is whole, and gives the emulator's outputs on generated inputs."
        if test_runs
        else "Whether the image is whole. The emulator had no outputs to compare with."
    )
    return f"""\
/* The model {name}, made by `mote export`.
 *
 * Set a VM up once. Then fill the inputs, run, and read the outputs before another model is used,
 * since they share their memory. Every call of mote.h works on the same mote_vm.
 *
 * A real value is SCALE * (stored - ZERO_POINT). Where an axis is sized at run time, COUNT, BYTES
 * and SHAPE are the largest.
 */
#ifndef MOTEVM_MODEL_{macro}_H
#define MOTEVM_MODEL_{macro}_H

#include "motevm_export.h"

#ifdef __cplusplus
extern "C" {{
#endif

#define {macro}_IMAGE_BYTES {len(image.data)}
#define {macro}_STATE_BYTES {image.state_bytes}
#define {macro}_SCRATCH_BYTES {image.scratch_bytes}
#define {macro}_ARENA_BYTES {image.arena_bytes} /* the state and the scratch */
#define {macro}_ARENA_ALIGNMENT MOTE_EXPORT_ALIGNMENT

extern const uint8_t {name}_image[{macro}_IMAGE_BYTES];

/* Sets a VM up in the library's own memory. For memory of yours, call mote_init instead, with
 * {name}_image and &mote_export_ops. */
mote_status {name}_init(mote_vm *vm);

/* {checks}
 * It takes a VM that is set up, overwrites its inputs, and leaves it reset. */
bool {name}_self_test(mote_vm *vm);
#define {macro}_SELF_TEST_RUNS {test_runs}

{chr(10).join(map(_entry, model.entries))}
#ifdef __cplusplus
}}
#endif

#endif
"""
