"""Finds the runs of instructions that one TFLite operator stands for.

Names only suggest where to look. A run counts as an operator if importing that operator gives
the very same instructions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import numpy as np

from motevm import isa
from motevm.errors import MoteError
from motevm.formats.tflite.importer import Importer
from motevm.formats.tflite.model import Model, Operator, Subgraph
from motevm.formats.tflite.scales import CLAMPS, Affine
from motevm.formats.tflite.writing.fitting import affine_of, factors, labelled
from motevm.formats.tflite.writing.graph import described
from motevm.formats.tflite.writing.kernels import has_kernel
from motevm.isa import FLOAT32, INT8, INT16, Instruction, Region, Tensor
from motevm.isa.base import map_contents
from motevm.program import Entry, Port
from motevm.program.rewrite import without_dead_code

Options = Mapping[str, Any]
_CURVES = "LOGISTIC TANH HARD_SWISH RSQRT SQRT ABS ELU EXP LOG GELU"
_CANDIDATES: list[tuple[str, Options]] = [
    *((kind, {}) for kind in _CURVES.split()),
    ("GELU", {"approximate": True}),
    ("L2_NORMALIZATION", {"fused_activation_function": 0}),
    ("LOG_SOFTMAX", {}),
]
# The importer rescales these operators' results to any scale, but their kernels have just one.
_FIXED_OUTPUTS = {
    ("LOGISTIC", INT8): Affine(1 / 256, -128),
    ("TANH", INT8): Affine(1 / 128, 0),
    ("L2_NORMALIZATION", INT8): Affine(1 / 128, 0),
    ("LOG_SOFTMAX", INT8): Affine(1 / 16, 127),
    ("LOGISTIC", INT16): Affine(2**-15, 0),
    ("TANH", INT16): Affine(2**-15, 0),
}


@dataclass(frozen=True)
class Composition:
    kind: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor]
    options: Options

    def __str__(self) -> str:
        return f"{self.kind} '{self.outputs[0].name}'"


def recognise(region: Region) -> Iterator[Instruction | Composition]:
    reads = Counter(x for instruction in region.walk() for x in instruction.reads)
    reads.update(y for i in region.walk() for inner in i.op.regions for y in inner.results)
    reads.update(region.results)
    for _, members in groupby(region.instructions, _layer):
        run = list(members)
        inside = Counter(x for instruction in run for x in instruction.reads)
        is_closed = all(reads[y] == inside[y] for i in run[:-1] for y in i.outputs)
        found = _as_operator(run) if is_closed and _is_promising(run) else None
        yield from [found] if found else run


def imported(kind: str, inputs: Sequence[Tensor], y: Tensor, **options: Any) -> list[Instruction]:
    """The instructions that the importer makes of one operator, or none if it refuses it."""
    operands, result = tuple(map(described, inputs)), described(y)
    graph = Subgraph(operands, (result,), (Operator(kind, operands, (result,), options),))
    importer = Importer(Model((graph,), (), b""))
    try:
        (value,) = importer.call(graph, inputs)
    except MoteError:
        return []
    assert isinstance(value, Tensor)
    entry = Entry(kind, (), tuple(importer.emitter.instructions), (Port(y.name, value),))
    return list(without_dead_code(entry).instructions)


def _layer(instruction: Instruction) -> str | None:
    """An operator's inner results are named after its output, with # and a number."""
    return instruction.output.name.partition("#")[0] if instruction.outputs else None


def _is_promising(run: list[Instruction]) -> bool:
    if any(instruction.op.regions or len(instruction.outputs) != 1 for instruction in run):
        return False
    match run[0].op:
        case isa.Unary(table=Tensor()) | isa.Arithmetic(
            isa.BinaryFunction.MAX, a_align=isa.Align()
        ):
            return True
    return len(run) > 1


def _as_operator(run: list[Instruction]) -> Composition | None:
    y, own = run[-1].output, {instruction.output for instruction in run}
    operands = dict.fromkeys(x for i in run for x in i.op.operands if x not in own)
    inputs = tuple(x for x in operands if x.data is None or x.quantization)
    if not inputs or not all(_suits_kernels(x, y) for x in (*inputs, y)):
        return None
    wanted = _outline(run)
    for kind, arguments, options in _candidates(run, inputs):
        fixed = _FIXED_OUTPUTS.get((kind, y.dtype))
        if has_kernel(kind, y) and fixed in (None, affine_of(y)):
            stored = [labelled(x, affine_of(x)) for x in (*arguments, y)]
            twins = dict(zip(stored, arguments, strict=False))
            if _outline(imported(kind, stored[:-1], stored[-1], **options), twins) == wanted:
                return Composition(kind, arguments, (y,), options)
    return None


def _suits_kernels(x: Tensor, y: Tensor) -> bool:
    if x.dtype != y.dtype or not (own := affine_of(x)):
        return x.dtype == y.dtype == FLOAT32
    return x.dtype == INT8 or (x.dtype == INT16 and own.zero == 0)


def _candidates(
    run: list[Instruction], inputs: tuple[Tensor, ...]
) -> Iterator[tuple[str, tuple[Tensor, ...], Options]]:
    if len(inputs) == 1:
        yield from ((kind, inputs, options) for kind, options in _CANDIDATES)
        slopes = dict.fromkeys(float(np.float32(slope)) for slope in _slopes(run))
        yield from (("LEAKY_RELU", inputs, {"alpha": slope}) for slope in slopes if slope > 0)
    elif len(inputs) == 2 and inputs[0].dtype == INT8:
        yield "PRELU", inputs, {}
        for order, activation in product((inputs, inputs[::-1]), CLAMPS):
            yield "DIV", order, {"fused_activation_function": activation}


def _slopes(run: list[Instruction]) -> Iterator[float]:
    """Guesses at the slope below zero, if the run is a leaky ReLU."""
    match run[-1].op, run[0].op:
        case isa.Arithmetic(a_align=isa.Align(rescale=a), b_align=isa.Align(rescale=b)), _:
            if a and b and a.multiplier[0]:
                yield (factors(b) / factors(a)).item()
        case _, isa.Arithmetic(b=Tensor(data=np.ndarray(size=1) as slope)):
            yield slope.item()
        case isa.Unary(x=x, table=Tensor() as table), _ if x.dtype == INT8:
            source, target = affine_of(x), affine_of(run[-1].output)
            assert source and target
            steps = np.arange(-128, 128) - source.zero
            below = (steps < 0) & (table.array > -128)
            if below.any():
                real = (table.array[below].astype(int) - target.zero) * target.scale
                slope = real @ steps[below] / (steps[below] @ steps[below]) / source.scale
                yield from (round(slope, digits) for digits in range(1, 6))


def _outline(run: list[Instruction], twins: Mapping[Tensor, Tensor] = {}) -> list[isa.Op]:
    """The operations, with each constant replaced by its bytes and each result by its place."""
    places = {instruction.output: place for place, instruction in enumerate(run)}

    def stand_in(x: Any) -> Any:
        if isinstance(x, Tensor) and x.data is not None:
            return x.type, x.data.tobytes()
        return places.get(x, twins.get(x, x))

    return [map_contents(instruction.op, stand_in) for instruction in run]
