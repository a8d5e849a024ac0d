"""Runs an entry on every sample of a data set."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing

import numpy as np

from motevm.errors import MoteError
from motevm.isa import Array
from motevm.runtime.backend import AxisSizes, Backend

Progress = Callable[[int, int], object]

# Long enough to hide Python's share, and short enough to balance threads and answer Ctrl-C.
_SHARE_SECONDS = 0.01
_PROGRESS_SECONDS = 0.1


def usable_processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Batch:
    """Inputs and outputs have one leading axis, which counts the samples."""

    def __init__(self, entry: int, inputs: Sequence[Array], sizes: AxisSizes) -> None:
        self._entry, self._inputs, self._sizes = entry, inputs, sizes
        self._outputs: list[Array] = []
        self._count = len(inputs[0])
        self._lock = threading.Lock()
        self._taken = self._done = 1  # the first sample goes ahead, to tell the outputs' shapes
        self._stopped = False
        self._failures: dict[int, MoteError] = {}

    def run(self, backend: Backend, threads: int, progress: Progress | None) -> list[Array]:
        self._run_first(backend)
        twins = [backend.twin() for _ in range(min(threads, self._count - 1) - 1)]
        workers = [backend, *filter(None, twins)]
        with closing(self._shared(workers) if workers[1:] else self._alone(backend)) as pauses:
            for _ in pauses:
                if progress:
                    progress(self._done, self._count)
        if self._failures:
            raise self._failures[min(self._failures)]
        return self._outputs

    def _alone(self, backend: Backend) -> Generator[None, None, None]:
        """On the caller's thread, where Ctrl-C can end a wait for a device."""
        last_pause = time.perf_counter()
        for _ in self._shares(backend, 1):
            if time.perf_counter() - last_pause > _PROGRESS_SECONDS:
                yield
                last_pause = time.perf_counter()
        yield

    def _shared(self, workers: Sequence[Backend]) -> Generator[None, None, None]:
        with ThreadPoolExecutor(len(workers)) as pool:
            try:
                running = {pool.submit(list, self._shares(w, len(workers))) for w in workers}
                while running:
                    finished, running = wait(running, _PROGRESS_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    yield
            finally:
                self._stopped = True

    def _run_first(self, backend: Backend) -> None:
        if self._sizes:
            backend.resize(self._entry, self._sizes)
        for first in backend.run_sample(self._entry, self._inputs, 0):
            self._outputs.append(np.empty((self._count, *first.shape), first.dtype))
            self._outputs[-1][0] = first

    def _shares(self, backend: Backend, workers: int) -> Iterator[None]:
        """Runs samples until none are left, and pauses after each share of them."""
        if self._sizes:
            backend.resize(self._entry, self._sizes)
        size = 1
        while samples := self._take(size, workers):
            start = time.perf_counter()
            try:
                backend.run_samples(self._entry, self._inputs, self._outputs, samples)
            except MoteError as error:
                # Earlier shares still finish, so the failure reported is always the first.
                self._failures[samples.start], self._stopped = error, True
                return
            if time.perf_counter() - start < _SHARE_SECONDS:
                size = 2 * len(samples)
            with self._lock:
                self._done += len(samples)
            yield

    def _take(self, size: int, workers: int) -> range:
        with self._lock:
            first, left = self._taken, 0 if self._stopped else self._count - self._taken
            self._taken += min(size, -(-left // workers))
            return range(first, self._taken)
