"""Branches and loops as subgraphs, and state as resource variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from motevm import isa
from motevm.formats.tflite.writing.fitting import affine_of, labelled
from motevm.formats.tflite.writing.graph import RESOURCE, Graph, distinct
from motevm.formats.tflite.writing.writer import Writer, rule
from motevm.isa import Region, State, Tensor, TensorType


def _subgraph(
    w: Writer, role: str, region: Region, inputs: Sequence[Tensor], like: Sequence[Tensor] | None
) -> Graph:
    """A region whose results have the scales of `like`. Each output is a tensor of its own."""
    with w.inside(Graph(f"{w.layer}/{role}", list(inputs))) as graph:
        results = w.write_region(region, inputs)
        for position, (y, wanted) in enumerate(zip(results, like or results, strict=True)):
            y = w.relabel(y, affine_of(wanted))
            if role == "condition" and y.rank > 1:
                y = w.reshape(y)
            is_passed_on = role == "body" and y is inputs[position]
            graph.outputs.append(y if is_passed_on else _fit_for_output(w, graph, y))
    graph.drop_dead_calls()
    return graph


def _fit_for_output(w: Writer, graph: Graph, y: Tensor) -> Tensor:
    if y.data is not None:
        return replace(y)
    if y in graph.foreseeable():
        # LiteRT would compute it while it prepares, and then crash as the subgraph returns it.
        return w.call("SELECT_V2", [w.constant(True), y, y], y)
    return w.copy(y, y) if y in graph.outputs or y not in graph.results() else y


def _capture(*graphs: Graph) -> list[Tensor]:
    """Make inputs of all the graphs out of whatever one of them reads from outside."""
    captured = list(dict.fromkeys(x for graph in graphs for x in graph.captured()))
    for graph in graphs:
        graph.inputs += captured
    return captured


@rule(isa.If)
def branch(w: Writer, op: isa.If, *outputs: Tensor) -> Sequence[Tensor]:
    then = _subgraph(w, "then", op.then, (), None)
    otherwise = _subgraph(w, "else", op.otherwise, (), then.outputs)
    inputs = [op.condition, *_capture(then, otherwise)]
    like = [labelled(y, affine_of(x)) for y, x in zip(outputs, then.outputs, strict=True)]
    return w.call_all("IF", inputs, like, then_subgraph_index=then, else_subgraph_index=otherwise)


@rule(isa.While)
def loop(w: Writer, op: isa.While, *outputs: Tensor) -> Sequence[Tensor]:
    initial = [
        w.relabel(x, affine_of(parameter) or affine_of(x))
        for x, parameter in zip(op.initial, op.body.parameters, strict=True)
    ]
    variables = [
        Tensor(parameter.name, parameter.type, x.quantization)
        for x, parameter in zip(initial, map(w.pattern, op.body.parameters), strict=True)
    ]
    condition = _subgraph(w, "condition", op.condition, variables, None)
    body = _subgraph(w, "body", op.body, variables, variables)
    captured = _capture(condition, body)
    body.outputs += captured
    return w.call_all(
        "WHILE",
        [*initial, *captured],
        [*variables, *captured],
        cond_subgraph_index=condition,
        body_subgraph_index=body,
    )[: len(outputs)]


def _handle(w: Writer, state: State) -> Tensor:
    known = w.graphs[-1].known
    if state not in w.variables:
        w.variables[state] = distinct(state.name or "state", set(w.variables.values()))
    if state not in known:
        like = Tensor(state.name, TensorType(RESOURCE, ()))
        known[state] = w.call("VAR_HANDLE", [], like, container="", shared_name=w.variables[state])
    return known[state]


@rule(isa.ReadState)
def read(w: Writer, op: isa.ReadState, y: Tensor) -> Tensor:
    return w.call("READ_VARIABLE", [_handle(w, op.state)], w.pattern(op.state.initial))


@rule(isa.WriteState)
def write(w: Writer, op: isa.WriteState) -> Sequence[Tensor]:
    value = w.relabel(op.value, affine_of(op.state.initial))
    return w.call_all("ASSIGN_VARIABLE", [_handle(w, op.state), value], [])
