"""The facts behind `mote bench --port`, from the board's own cycle counter."""

from __future__ import annotations

import statistics
import time
from collections import Counter
from collections.abc import Sequence

from motevm.cli.measure import Report, layer_rows, totals
from motevm.device.conversation import Reply
from motevm.device.remote import Remote
from motevm.isa import Array
from motevm.isa.machine import INSTRUCTION_LIMIT

_TIMING_SECONDS = 1.0


def board_bench(remote: Remote, inputs: Sequence[Array]) -> Report:
    """Without a counter there is only the time of a whole request, with its transfers."""
    board, image = remote.description, remote.image
    cycles: list[int] = []
    round_trips: list[float] = []
    while len(cycles) < 3 or sum(round_trips) < _TIMING_SECONDS:
        start = time.perf_counter()
        remote.run(0, inputs, INSTRUCTION_LIMIT)
        round_trips.append(time.perf_counter() - start)
        cycles.append(remote.cycles)
    report = totals(image, board.target) | {
        "board": board.board,
        "code_bytes": None,
        "stack_bytes": None,
        "runs": len(cycles),
        "round_trip_ms": 1000 * statistics.median(round_trips),
    }
    if not board.counter_hz:
        return report
    trace: list[Reply] = []
    remote.run(0, inputs, INSTRUCTION_LIMIT, trace)
    spent = Counter[int]()
    for step in trace:
        spent[step.position] += step.cycles
    return report | {
        "cycles": statistics.median_low(cycles),
        "mhz": board.counter_hz / 1e6,
        "median_ms": 1000 * statistics.median_low(cycles) / board.counter_hz,
        "fastest_ms": 1000 * min(cycles) / board.counter_hz,
        "layers": [
            row | {"cycles": spent[position]}
            for position, row in enumerate(layer_rows(image))
            if position in spent
        ],
    }
