"""Products of two matrices that are both computed at run time."""

import math
from functools import cache
from itertools import product

from kernels.layers import rescale
from kernels.sweep import RANGES, Sweep, on_every_target
from motevm import isa
from motevm.isa import INT32, Finish, Rounding

DEPTHS = (1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 100)


def operands(sweep, depth, kind):
    batch = sweep.pick([(), (2,)])
    return (sweep.input((*batch, sweep.pick([1, 2, 3, 5]), depth), kind).tensor for _ in range(2))


@cache
def products():
    sweep = Sweep(1)
    emit = sweep.builder.emit
    for depth in DEPTHS:
        bits, label = round(math.log2(depth) / 2), f"depth {depth}"
        x_zero, weight_zero = (sweep.pick([-128, -3, 0, 127]) for _ in range(2))
        finish = Finish(rescale(sweep, [-8 - bits]), *sweep.pick(RANGES))
        op = isa.MatMul(*operands(sweep, depth, "int8"), None, x_zero, weight_zero, finish=finish)
        sweep.expect(emit(op), "MATMUL_S8", label)
        finish = Finish(rescale(sweep, [-15 - bits], Rounding.SHORT))
        op = isa.MatMul(*operands(sweep, depth, "int16"), finish=finish)
        sweep.expect(emit(op), "MATMUL_S16", label)
        sweep.expect(emit(isa.MatMul(*operands(sweep, depth, "float32"))), "MATMUL_F32", label)
    for depth, zeros in product((3, 16, 37), product((-128, 0, 127), repeat=2)):
        op = isa.MatMul(*operands(sweep, depth, "int8"), None, *zeros, dtype=INT32)
        sweep.expect(emit(op), "MATMUL_S8", f"depth {depth}, zero points {zeros}")
    return sweep


@on_every_target
def test_run_time_products_match_the_emulator(target):
    products().check(target)
