"""Resource variables, which become states."""

from __future__ import annotations

from motevm import isa
from motevm.formats.tflite.node import Node
from motevm.formats.tflite.registry import operator
from motevm.formats.tflite.tables import text
from motevm.formats.tflite.values import Variable
from motevm.isa import Tensor
from motevm.isa.extents import static


@operator("CALL_ONCE")
def call_once(node: Node) -> tuple[()]:
    return ()  # Importer.initialize_variables has run the subgraph


@operator("VAR_HANDLE")
def handle(node: Node) -> Variable:
    parts = (text(node.option(field, None)) for field in ("container", "shared_name"))
    name = "/".join(filter(None, parts)) or "variable"
    return node.importer.variables.setdefault(name, Variable(name))


@operator("READ_VARIABLE", takes_uint8=True)
def read(node: Node) -> Tensor:
    variable = node.operand(0, Variable)
    variable.state = variable.state or node.importer.blank_state(
        variable.name, node.output, node.output.shape
    )
    return node.emit(isa.ReadState(variable.state))


@operator("ASSIGN_VARIABLE", operand=1, takes_uint8=True)
def assign(node: Node) -> tuple[Tensor, ...]:
    variable, value = node.operand(0, Variable), node.input(1)
    variable.state = variable.state or node.importer.blank_state(variable.name, value, value.shape)
    return write_state(node, variable.state, value)


def write_state(node: Node, state: isa.State, value: Tensor) -> tuple[Tensor, ...]:
    static(value.shape, f"the shape of state '{state.name}'")
    return node.e.emit_all(isa.WriteState(state, value))
