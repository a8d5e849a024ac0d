"""Pools, and sums over whole pictures."""

from functools import cache
from itertools import product

import pytest

from kernels.layers import rescale, windows
from kernels.sweep import RANGES, Sweep, on_every_target
from motevm import isa
from motevm.isa import Finish, Pooling, Reduction

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 20, 32, 35)


@cache
def sliding():
    sweep = Sweep(1)
    kinds = (("int8", "S8", 26), ("uint8", "INT", 4), ("int16", "INT", 6), ("float32", "F32", 6))
    for function, (kind, suffix, count) in product(Pooling, kinds):
        opcode = f"{'MAX' if function is Pooling.MAX else 'MEAN'}_POOL_{suffix}"
        for index, (size, kernel, window) in enumerate(windows(sweep, count)):
            x = sweep.input((sweep.pick([1, 1, 2]), *size, CHANNELS[index % len(CHANNELS)]), kind)
            _, low, high = sweep.pick(RANGES[:-1]) if kind == "int8" else RANGES[0]
            op = isa.Pool(function, x.tensor, kernel, window, Finish(low=low, high=high))
            label = f"{x.shape} {kernel} {window}"
            sweep.expect(sweep.builder.emit(op), None if kernel == size else opcode, label)
    return sweep


@cache
def whole_pictures():
    sweep = Sweep(2)
    sizes = ((1, 2), (3, 1), (3, 3), (2, 7), (5, 4))
    # More than 256 pixels overflow a sum of 16 bits, in one row or over several.
    shapes = [(*sweep.pick(sizes), channels) for channels in CHANNELS] + [(2, 300, 21), (20, 19, 4)]
    for shape in shapes:
        x = sweep.input((sweep.pick([1, 1, 2]), *shape))
        pool = isa.Pool(Pooling.AVERAGE, x.tensor, shape[:2])
        sweep.expect(sweep.builder.emit(pool), "SUM_PIXELS_S8", f"average of {x.shape}")
        for function, shift in ((Reduction.MEAN, 1), (Reduction.SUM, -2)):
            finish = Finish(rescale(sweep, [shift]), *sweep.pick(RANGES[:-1]))
            x_zero = sweep.pick([-128, 0, 0, 6])
            op = isa.Reduce(function, x.tensor, (1, 2), x_zero=x_zero, finish=finish)
            sweep.expect(sweep.builder.emit(op), "SUM_PIXELS_S8", f"{function} of {x.shape}")
    for kind, opcode in (("int16", "REDUCE_INT"), ("float32", "REDUCE_F32")):
        x = sweep.input((2, 5, 7, 9), kind)
        sweep.expect(sweep.builder.reduce("sum", x, (1, 2)), opcode)
    return sweep


@on_every_target
@pytest.mark.parametrize("make", [sliding, whole_pictures])
def test_pools_match_the_emulator(make, target):
    make().check(target)
