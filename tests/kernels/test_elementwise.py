"""Arithmetic and lookups, over lengths that end part-way through a word or a vector."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from kernels.layers import rescale
from kernels.sweep import RANGES, Sweep, on_every_target
from motevm import isa
from motevm.isa import Align, BinaryFunction, Finish, Rescale, Rounding, UnaryFunction

LENGTHS = (1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 67)
FUNCTIONS = (BinaryFunction.ADD, BinaryFunction.SUB)


def add(sweep, a, b, aligns, finish):
    function, (a_align, b_align) = sweep.pick(FUNCTIONS), aligns
    op = isa.Arithmetic(
        function, a.tensor, b.tensor, a_align=a_align, b_align=b_align, finish=finish
    )
    return sweep.builder.emit(op)


def aligned(sweep, left_shift, zero_points=(-128, -9, 0, 127)):
    return [
        Align(sweep.pick(zero_points), left_shift, rescale(sweep, [sweep.pick([-1, -2])]))
        for _ in range(2)
    ]


@cache
def table_additions():
    sweep = Sweep(1)
    for extra, limits in enumerate(RANGES * 2):
        a, b = (sweep.input((512 + extra,)) for _ in range(2))
        y = add(sweep, a, b, aligned(sweep, 20), Finish(rescale(sweep, [-19]), *limits))
        sweep.expect(y, "ADD_TABLES_S8", f"zero point and clamp {limits}")
    for length in (2, 3, 5, 16, 19):
        a, b = sweep.input((260, length)), sweep.input((length,))
        y = add(sweep, a, b, aligned(sweep, 20), Finish(rescale(sweep, [-19])))
        sweep.expect(y, "ADD_TABLES_S8", "one row for all")
    for shift, opcode in ((-23, "ADD_TABLES_S8"), (-24, "ADD_S8")):
        a, b = (sweep.input((515,)) for _ in range(2))
        y = add(sweep, a, b, aligned(sweep, 22), Finish(rescale(sweep, [shift]), 4))
        sweep.expect(y, opcode, f"shift {shift}")
    for shift, zero_point in product((-1, -2, -3), (-128, 0)):
        a, b = (sweep.input((513,)) for _ in range(2))
        y = add(sweep, a, b, [Align(), Align()], Finish(Rescale((2**30,), (shift,)), zero_point))
        sweep.expect(y, "ADD_TABLES_S8", f"ties at shift {shift}")
    return sweep


@cache
def computed_additions():
    sweep = Sweep(2)
    for length in LENGTHS:
        a, b = (sweep.input((length,)) for _ in range(2))
        for rounding, opcode in ((Rounding.DOUBLE, "ADD_S8"), (Rounding.EVEN, "BINARY_INT")):
            finish = Finish(rescale(sweep, [-19], rounding), *sweep.pick(RANGES))
            sweep.expect(add(sweep, a, b, aligned(sweep, 20), finish), opcode)
        a, b = (sweep.input((length,), "int16") for _ in range(2))
        y = add(sweep, a, b, aligned(sweep, 14, [0]), Finish(rescale(sweep, [-12])))
        sweep.expect(y, "ADD_S16")
        op = isa.Arithmetic(BinaryFunction.ADD, a.tensor, b.tensor, finish=Finish())
        sweep.expect(sweep.builder.emit(op), "SUM_S16")
        a, b = (sweep.input((length,), "float32") for _ in range(2))
        sweep.expect(a + b, "ADD_F32")
    return sweep


@cache
def lookups():
    sweep = Sweep(3)

    def look_up(x, table, opcode):
        op = isa.Unary(UnaryFunction.LOOKUP, x.tensor, sweep.constant(table, table.dtype))
        sweep.expect(sweep.builder.emit(op), opcode)

    for kind in ("int8", "uint8"):
        table = sweep.rng.permutation(256).astype(kind)
        look_up(sweep.input((256,), kind, first=np.arange(256).astype(kind)), table, "LOOKUP")
        for length in LENGTHS:
            look_up(sweep.input((length,), kind), table, "LOOKUP")
    for kind in ("int16", "float32"):
        look_up(sweep.input((37,)), sweep.random(256, kind), "LOOKUP")
    look_up(sweep.input((300,), "int16"), np.sort(sweep.random(513, "int16")), "LOOKUP_S16")
    return sweep


@cache
def products():
    sweep = Sweep(4)

    def combine(function, a, b, opcode, shift, aligns=(None, None), dtype=None):
        finish = Finish(rescale(sweep, [shift]), *sweep.pick(RANGES[:4]))
        op = isa.Arithmetic(function, a.tensor, b.tensor, *aligns, dtype, finish)
        sweep.expect(sweep.builder.emit(op), opcode)

    for length, other in product(LENGTHS[::2], (1, None)):
        shapes = (3, length), (3, other or length)
        a, b = (sweep.input(shape) for shape in shapes)
        combine(BinaryFunction.MUL, a, b, "MUL_S8", -7, (Align(-128), Align(5)))
        combine(
            BinaryFunction.SQUARED_DIFFERENCE, a, b, "SQUARED_DIFFERENCE_S8", -19, aligned(sweep, 7)
        )
        a, b = (sweep.input(shape, "int16") for shape in shapes)
        combine(BinaryFunction.MUL, a, b, "MUL_S16", -14)
        combine(BinaryFunction.MUL, a, b, "MUL_S16_S8", -22, dtype=isa.INT8)
    return sweep


@cache
def curves():
    sweep = Sweep(5)
    every_value = sweep.input((2**16,), "int16", first=np.arange(-(2**15), 2**15))
    for function in (UnaryFunction.SIGMOID, UnaryFunction.TANH):
        for x, factor in [
            (every_value, 3),
            (every_value, 5.75),
            (sweep.input((7,), "int16"), 0.375),
        ]:
            op = isa.Unary(function, x.tensor, rescale=Rescale.of(factor, Rounding.SINGLE))
            sweep.expect(sweep.builder.emit(op), f"{function.name}_S16")
        op = isa.Unary(function, sweep.input((99,), "int16").tensor, rescale=Rescale.of(1.1))
        sweep.expect(sweep.builder.emit(op), "CURVE_S16")
    return sweep


@on_every_target
@pytest.mark.parametrize("make", [table_additions, computed_additions, products, curves, lookups])
def test_elementwise_kernels_match_the_emulator(make, target):
    make().check(target)
