"""A delegate that takes int8 dense layers, and runs them in dense_engine.c.

mote inspect examples/digits/digits_int8.tflite --plugin examples/custom/dense_engine.py
"""

import math
import struct
from pathlib import Path

import numpy as np

from motevm.custom import Compiled, Delegate, Instruction, Subset

INPUT, OUTPUT, SCRATCH = range(3)
COMMAND = struct.Struct("<4I3I4iI")


class DenseEngine(Delegate):
    name = "dense-engine"
    c_symbol = "dense_engine"
    c_files = (Path(__file__).with_suffix(".c"),)

    def takes(self, instruction: Instruction) -> bool:
        if instruction.kind != "MatMul":
            return False
        op, (y,) = instruction.op, instruction.outputs
        rescale = op.finish.rescale
        return (
            all(x.dtype.name == "int8" for x in (op.x, op.weights, y))
            and all(isinstance(extent, int) for extent in y.shape)
            and (op.x.data is None and op.weights.data is not None)
            and (len(op.weights.shape), op.weight_zero) == (2, 0)
            and rescale is not None
            and rescale.rounding.value == "double"
            and max(rescale.shift) < 0 <= min(rescale.multiplier)
        )

    def compile(self, subset: Subset) -> Compiled:
        places = {x: (INPUT, position) for position, x in enumerate(subset.inputs)}
        places |= {y: (OUTPUT, position) for position, y in enumerate(subset.outputs)}
        commands = struct.pack("<I", len(subset.instructions))
        weights_start = len(commands) + COMMAND.size * len(subset.instructions)
        weights, scratch_bytes = b"", 0
        for instruction in subset.instructions:
            op, (y,) = instruction.op, instruction.outputs
            if y not in places:  # nothing outside the subset reads it
                places[y] = (SCRATCH, scratch_bytes)
                scratch_bytes += math.prod(y.shape)
            (columns, depth), finish = op.weights.shape, op.finish
            commands += COMMAND.pack(
                *places[op.x],
                *places[y],
                *(math.prod(y.shape[:-1]), depth, columns),
                *(op.x_zero, finish.zero_point),
                -128 if finish.low is None else max(int(finish.low), -128),
                127 if finish.high is None else min(int(finish.high), 127),
                weights_start + len(weights),
            )
            table = np.zeros((columns, 3), "<i4")
            table[:, 0] = op.bias.data if op.bias else 0
            table[:, 1], table[:, 2] = finish.rescale.multiplier, np.negative(finish.rescale.shift)
            weights += table.tobytes() + op.weights.data.tobytes() + bytes(-columns * depth % 4)
        return Compiled(commands + weights, scratch_bytes)


DELEGATES = [DenseEngine()]
