"""Slice copies on the host against NumPy's, and the cost of setting one row of a growing state."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np

import motevm


def medians(*calls: Callable[[], object], number: int) -> list[float]:
    """Microseconds per call. The calls take turns, so that noise falls on all of them."""
    rounds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(41)]
    return [1e6 * statistics.median(times) / number for times in zip(*rounds, strict=True)]


def slice_copy(shape: tuple[int, ...], key: tuple[slice, ...], text: str) -> None:
    b = motevm.Builder()
    b.output("y", b.input("x", shape)[key])
    x = np.random.default_rng(0).random(shape, np.float32)
    y = x[key].copy()
    with motevm.VM(b.build()) as vm:
        np.testing.assert_array_equal(vm.run(x)[0], y)
        ours, theirs = medians(vm.invoke, lambda: np.copyto(y, x[key]), number=10)
    print(
        f"| `x[{text}]` of float32{list(shape)} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |"
    )


def row_update(rows: int) -> None:
    b = motevm.Builder()
    table = b.state("table", np.zeros((rows, 64), np.float32))
    table[b.input("i", (), "int32")] = b.input("row", (64,))
    b.output("first", table[0, 0] + 0)
    with motevm.VM(b.build()) as vm:
        vm.run(i=rows // 2, row=np.ones(64))
        print(f"| {rows:,} | {medians(vm.invoke, number=1000)[0]:.2f} |")


def main() -> None:
    print("| Slice | motevm, µs | NumPy, µs | Ratio |\n| --- | --: | --: | --: |")
    slice_copy((1024, 1024), np.s_[1:-1, 100:900], "1:-1, 100:900")
    slice_copy((2048, 512), np.s_[::-2, :], "::-2")
    slice_copy((64, 128, 128), np.s_[:, 8:120, 16:112], ":, 8:120, 16:112")
    print("\n| Rows of 256 bytes | Setting one, µs |\n| --: | --: |")
    for rows in (16, 1024, 65_536):
        row_update(rows)


if __name__ == "__main__":
    main()
