"""The strided copy, over run lengths, run counts, alignments and strides of both signs."""

from functools import cache
from itertools import product

import pytest

from kernels.sweep import Sweep, on_every_target

LENGTHS = (*range(1, 10), 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 130)


@cache
def reads():
    sweep = Sweep(1)
    for length in LENGTHS:
        x = sweep.input((sweep.pick([2, 3, 9, 21]), length + sweep.pick([3, 4])))
        for start in (0, 1):
            sweep.expect(x[:, start : start + length], "COPY", f"from {start} of {x.shape}")
        sweep.expect(x[::-1, :length], "COPY", f"backwards from {x.shape}")
    for kind, length in product(("int16", "float32"), (1, 3, 4, 8, 9)):
        sweep.expect(sweep.input((11, length + 1), kind)[:, 1:], "COPY", kind)
    return sweep


@cache
def tiny_runs():
    """Several may share a vector, while their strides are within the reach of a byte."""
    sweep = Sweep(2)
    for length, rows in product((1, 2, 3, 4), (7, 8, 16, 17, 21, 35)):
        for stride in (length + 1, 16 * length, 16 * length + 1):
            sweep.expect(sweep.input((rows, stride))[:, :length], "COPY", f"stride {stride}")
    return sweep


@cache
def writes():
    """Each part is written between the others' bytes, which must survive."""
    sweep = Sweep(3)
    for length in (*LENGTHS, 1, 2, 3, 4):
        rows = sweep.pick([3, 8, 19])
        widths = (length, sweep.pick([1, 2, 15, 45]), length)
        parts = [sweep.input((rows, width)) for width in widths]
        sweep.expect(sweep.builder.concat(parts, 1), "COPY", f"widths {widths}")
        row = sweep.input((1, length))
        sweep.expect(sweep.builder.broadcast(row, (rows, length)), "COPY", "one row repeated")
    for kind, shape in product(("int8", "int16", "float32"), ((3, 17, 9), (2, 40, 3))):
        sweep.expect(sweep.input(shape, kind).transpose(0, 2, 1), "COPY", f"transposed {kind}")
    return sweep


@on_every_target
@pytest.mark.parametrize("make", [reads, tiny_runs, writes])
def test_copies_match_the_emulator(make, target):
    make().check(target)
