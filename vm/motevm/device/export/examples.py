"""The example program and the example sketch."""

from __future__ import annotations

from collections.abc import Sequence

from motevm.device.export.header import Model, NamedEntry
from motevm.device.export.templates import filled


def _calls(entry: NamedEntry) -> list[str]:
    inputs = [port for port in entry.ports if port.side == "input"]
    lines = [
        f"__builtin_memset({port.names[-1]}(&vm), 0, {port.names[-1].upper()}_BYTES);"
        for port in inputs
    ]
    lines += [
        f"status = {entry.name}_run(&vm);",
        f'SAY("{entry.name}_run on zeros: %s\\n", mote_status_text(status));',
    ]
    for port in entry.ports[len(inputs) :]:
        name = port.names[-1]
        lines += [
            f"if (status == MOTE_OK && {name.upper()}_COUNT > 0)",
            f'    SAY("{name}[0] = %g\\n", (double){name}(&vm)[0]);',
        ]
    return lines


def _function(model: Model) -> str:
    name = model.name
    calls = "".join(f"    {line}\n" for entry in model.entries for line in _calls(entry))
    return f"""\
static bool {name}_example(void) {{
    mote_vm vm;
    mote_status status = {name}_init(&vm);
    const bool passed = status == MOTE_OK && {name}_self_test(&vm);
    SAY("{name}: self-test %s\\n", passed ? "passed" : "FAILED");
    if (!passed)
        return false;

{calls}    return true;
}}"""


def example_files(models: Sequence[Model]) -> dict[str, str]:
    names = [model.name for model in models]
    return {
        "examples/main.c": filled(
            "main.c",
            includes="\n".join(f'#include "../src/{model.header}"' for model in models),
            functions="\n\n".join(map(_function, models)),
            calls="\n".join(f"    failures += !{name}_example();" for name in names),
        ),
        "examples/self_test/self_test.ino": filled(
            "self_test.ino",
            includes="\n".join(f"#include <{model.header}>" for model in models),
            calls="\n".join(f'    report("{n}", {n}_init, {n}_self_test);' for n in names),
        ),
    }
