"""Makes Extern instructions, and binds those of a program to their operators."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from motevm import isa
from motevm.errors import MoteError, require
from motevm.isa import UINT8, Extern, Instruction, Op, Quantization, Result, State, Tensor
from motevm.isa.custom import Node, Operator, Plan, Spec, blaming, defines, find_operator
from motevm.isa.dtypes import as_dtype
from motevm.isa.extents import Symbolic, bounds
from motevm.isa.extern import constants_among
from motevm.limits import MAX_TENSOR_BYTES
from motevm.program.program import Program
from motevm.program.rewrite import rewrite

_LAYERS_SHOWN = 3


def spec_of(x: Tensor) -> Spec:
    return Spec(x.dtype.numpy, x.shape, *single_scale(x.quantization))


def single_scale(quantization: Quantization | None) -> tuple[float, int]:
    if quantization is None or len(quantization.scale) > 1:
        return 0, 0
    return quantization.scale[0], quantization.zero_point[0]


def quantization_of(spec: Spec) -> Quantization | None:
    return Quantization((spec.scale,), (spec.zero_point,)) if spec.scale else None


def planned(operator: Operator, node: Node) -> Plan:
    with blaming(node.name):
        plan = operator.plan(node)
        require(
            isinstance(plan, Plan)
            and isinstance(plan.outputs, list | tuple)
            and all(isinstance(spec, Spec) for spec in plan.outputs),
            "plan must return a Plan of Specs, in a list",
        )
        require(
            not isinstance(plan.state_bytes, Symbolic),
            "the size of its state depends on a run-time axis; give the inputs fixed shapes",
        )
        scratch = plan.scratch_bytes
        scratch = scratch if isinstance(scratch, Symbolic) else int(scratch)
        require(
            bounds(scratch)[1] >= 0 and 0 <= plan.state_bytes <= MAX_TENSOR_BYTES,
            f"it cannot have {scratch} bytes of scratch and {plan.state_bytes} of state",
        )
        options = node.options if plan.options is None else memoryview(plan.options).tobytes()
        require(re.fullmatch(r"\w*", plan.variant, re.ASCII), "its variant must be one word")
        return Plan(tuple(plan.outputs), scratch, int(plan.state_bytes), options, plan.variant)


def extern(name: str, inputs: Sequence[Tensor], options: bytes, declared: Sequence[Spec]) -> Extern:
    """Its results are those that the operator plans or, until one is registered, `declared`."""
    return planned_extern(find_operator(name) or Operator(), name, inputs, options, declared)[0]


def planned_extern(
    operator: Operator,
    name: str,
    inputs: Sequence[Tensor],
    options: bytes,
    declared: Sequence[Spec],
) -> tuple[Extern, Plan]:
    require(
        isinstance(options, bytes | bytearray),
        f"the options of {name} must be bytes, not {type(options).__name__}",
    )
    node = Node(
        name, tuple(map(spec_of, inputs)), tuple(declared), bytes(options), constants_among(inputs)
    )
    plan = planned(operator, node)
    # The layers that follow go by the model's scales, so the operator must see those.
    scaled_by_model = {position: y for position, y in enumerate(declared) if y.scale}
    specs = (*node.inputs, *(scaled_by_model.get(*row) for row in enumerate(plan.outputs)))
    scaled = specs if any(spec.scale for spec in specs) else ()
    op = Extern(
        name,
        tuple(inputs),
        tuple(Result(as_dtype(spec.dtype), spec.shape) for spec in plan.outputs),
        isa.constant(np.frombuffer(options, np.uint8), name="options") if options else None,
        tuple(spec.scale for spec in scaled),
        tuple(spec.zero_point for spec in scaled),
        _blank_state(name, plan.state_bytes),
    )
    return op, plan


def _blank_state(name: str, size: int) -> State | None:
    return State(name, isa.constant(np.zeros(size), UINT8, name)) if size else None


def externs_of(program: Program) -> dict[Instruction, Extern]:
    return {i: i.op for i in program.walk() if isinstance(i.op, Extern)}


def require_meanings(program: Program) -> None:
    """For the emulator, which cannot call C."""
    for op in externs_of(program).values():
        if operator := find_operator(op.name):
            require(
                defines(operator, "compute"),
                f"operator {op.name} has no `compute`, which the emulator needs",
            )


def listed(layers: Mapping[str, Sequence[Instruction]]) -> str:
    """A line for each operator's name, with some of the layers that use it."""
    lines = []
    for name, users in layers.items():
        shown = [f"'{i.output.name}'" for i in users[:_LAYERS_SHOWN] if i.outputs]
        more = f" and {len(users) - len(shown)} more" * (0 < len(shown) < len(users))
        lines.append(f"\n  {name}{': ' * bool(shown)}{', '.join(shown)}{more}")
    return "".join(lines)


def bound(program: Program) -> Program:
    """The program with the state that its operators ask for now. It is refused if any is missing.

    A file may have been saved without its operators, or with other versions of them.
    """
    missing: dict[str, list[Instruction]] = {}
    resized: dict[tuple[object, int], State | None] = {}
    replacements: dict[Instruction, Op] = {}
    for instruction, op in externs_of(program).items():
        if (operator := find_operator(op.name)) is None:
            missing.setdefault(op.name, []).append(instruction)
            continue
        size = _agreed(operator, instruction, op.node()).state_bytes
        if size != (op.state.initial.array.size if op.state else 0):
            state = resized.setdefault((op.state or instruction, size), _blank_state(op.name, size))
            replacements[instruction] = replace(op, state=state)
    require(
        not missing,
        "these custom operators have no implementation; register them with"
        f" motevm.custom.register, or name the file that does with --plugin:{listed(missing)}",
    )
    return rewrite(program, replacements=replacements) if replacements else program


def _agreed(operator: Operator, instruction: Instruction, node: Node) -> Plan:
    plan = planned(operator, node)
    new, old = ([f"{y.dtype}{list(y.shape)}" for y in ys] for ys in (plan.outputs, node.outputs))
    if new != old:
        raise MoteError(
            f"{instruction}: operator {node.name} gives {', '.join(new)}, but the program has"
            f" {', '.join(old)}; register the operator before loading the source model"
        )
    return plan
