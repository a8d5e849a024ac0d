"""Makes a signature of each entry point, and a graph that gives the states their first values."""

from __future__ import annotations

from dataclasses import replace

from motevm import isa
from motevm.formats.tflite.writing.fitting import affine_of, labelled
from motevm.formats.tflite.writing.graph import Call, Graph, Signature
from motevm.formats.tflite.writing.writer import Writer, rename
from motevm.isa import INT4, Tensor
from motevm.program import Entry, Port, Program


def write_entries(w: Writer, program: Program) -> list[Signature]:
    signatures = [_signature(w, entry) for entry in program.entries]
    used = {call.options.get("shared_name") for s in signatures for call in s.graph.walk()}
    with w.inside(Graph("initialize")) as initializer:
        for state, name in w.variables.items():
            if name in used:
                w.layer = name
                w.emit_all(isa.WriteState(state, state.initial))
    if initializer.calls:
        first = Call("CALL_ONCE", 1, (), (), {"init_subgraph_index": initializer})
        for signature in signatures:
            signature.graph.calls.insert(0, first)
    return signatures


def _signature(w: Writer, entry: Entry) -> Signature:
    for role, ports in (("input", entry.inputs), ("output", entry.outputs)):
        for port in ports:
            if port.tensor.dtype == INT4:
                w.refuse(f"{role} '{port.name}'", "int4 is only for weights")
    with w.inside(Graph(entry.name, [_declared(port) for port in entry.inputs])) as graph:
        w.layer = entry.name
        arguments = [w.relabel(x, affine_of(x)) for x in graph.inputs]
        results = w.write_region(entry.body, arguments)
        computed = set(graph.results())
        for port, y in zip(entry.outputs, results, strict=True):
            like = _declared(port)
            if y not in computed or y in graph.outputs or y.quantization != like.quantization:
                y = w.copy(y, like)
            rename(y, port.name)
            graph.outputs.append(y)
    graph.drop_dead_calls()
    inputs, outputs = ([p.alias or p.name for p in side] for side in (entry.inputs, entry.outputs))
    return Signature(graph, inputs, outputs)


def _declared(port: Port) -> Tensor:
    x = replace(port.tensor, name=port.name, data=None)
    return labelled(x, own) if (own := affine_of(x)) else x
