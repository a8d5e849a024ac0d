"""Small int8 networks with seeded weights, made with the builder."""

import numpy as np

import motevm
from motevm import isa
from motevm.compiler import Options, link


class Network:
    def __init__(self, *shape, seed=0):
        self.b, self.random = motevm.Builder(), np.random.default_rng(seed)
        self.x = self.b.input("x", shape, "int8", scale=1 / 64, zero_point=-5)
        self.runs = [[self.random.integers(-128, 128, shape, np.int8)] for _ in range(2)]

    def weights(self, *shape):
        return self.random.integers(-127, 128, shape, np.int8)

    def conv(self, x, weights, bias=None, relu=False, **window):
        scale = 1 / (64 * np.sqrt(weights[0].size))
        filters = self.b.constant(weights, "int8", scale=scale)
        bias = self.random.integers(-500, 500, len(weights), np.int32) if bias is None else bias
        window.setdefault("padding", "same")
        return self.b.conv(x, filters, bias, scale=1 / 64, zero_point=-128 if relu else 3, **window)

    def dense(self, x, channels, kernel=1, **options):
        return self.conv(x, self.weights(channels, kernel, kernel, x.shape[3]), **options)

    def depthwise(self, x, **options):
        return self.conv(x, self.weights(x.shape[3], 3, 3, 1), **options)

    def add(self, a, b):
        aligns = [isa.Align(x.quantization.zero_point[0], 20, isa.Rescale.of(0.5)) for x in (a, b)]
        finish = isa.Finish(isa.Rescale.of(2**-20))
        op = isa.Arithmetic(isa.BinaryFunction.ADD, a.tensor, b.tensor, *aligns, finish=finish)
        return self.b.emit(op, scale=1 / 32)

    def build(self, *outputs):
        for index, output in enumerate(outputs):
            self.b.output(f"y{index}", output)
        return self.b.build()


def linked(program, **options):
    return link(program, "arm_dsp", Options(**options))


def listing(program, **options):
    """The first entry's opcodes."""
    opcodes = [listed.opcode for listed in linked(program, **options).listing]
    return opcodes[: opcodes.index("END")]
