"""How long linking takes: for long generated programs, and for any models named.

python benchmarks/linking.py [MODEL...]
"""

import sys
import time
from collections.abc import Callable

import numpy as np

import motevm
from motevm.compiler import Options, link


def residual_network(instructions: int) -> motevm.Program:
    """Layers that can all overlap and stream, which is the most work for the planner."""
    b, random = motevm.Builder(), np.random.default_rng(0)
    x = b.input("x", (1, 16, 16, 4))
    for block in range(instructions // 4):
        wide = 8 + 4 * (block % 3)
        y = b.conv(x, random.normal(size=(wide, 1, 1, 4)))
        y = b.conv(y, random.normal(size=(wide, 3, 3, 1)), padding="same")
        x = x + b.conv(y, random.normal(size=(4, 1, 1, wide)))
    b.output("y", x)
    return b.build()


def tangle(instructions: int) -> motevm.Program:
    """Arithmetic on results from up to fifty instructions back, so that many are alive at once."""
    b, random = motevm.Builder(), np.random.default_rng(0)
    values = [b.input("x", (64,))]
    for _ in range(instructions):
        values.append(values[-1] + values[-random.integers(1, min(len(values), 50) + 1)])
    b.output("y", values[-1])
    return b.build()


def report(name: str, make: Callable[[], motevm.Program]) -> None:
    cells = []
    for optimize in ("speed", "ram"):
        start = time.perf_counter()
        link(make(), "arm_dsp", Options(optimize))
        cells.append(f"{time.perf_counter() - start:.1f}")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    print("| Program | `speed`, seconds | `ram`, seconds |\n| --- | --: | --: |")
    for generate in (residual_network, tangle):
        for size in (1000, 10_000):
            program = generate(size)
            report(f"{generate.__name__}, {size:,} instructions", lambda program=program: program)
    for path in sys.argv[1:]:
        report(f"{path.rpartition('/')[2]}, with its import", lambda path=path: motevm.load(path))


if __name__ == "__main__":
    main()
