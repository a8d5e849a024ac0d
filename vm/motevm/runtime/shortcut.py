"""The usual `VM.run` with as little Python as can be, since a small model takes a microsecond."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from motevm.isa import Array
from motevm.program import Entry
from motevm.runtime.arguments import Arrays
from motevm.runtime.backend import Backend


class Shortcut:
    """Repeats the last run of the first entry, for inputs of the same types and shapes."""

    def __init__(self, entry: Entry) -> None:
        class Outputs(Arrays):
            _ports, _role = entry.outputs, "output"

        self.backend: Backend | None = None
        self._named = Outputs
        self._inputs: list[tuple[int, Array, np.dtype, tuple[int, ...]]] = []
        self._outputs: list[Array] = []

    def follow(self, backend: Backend | None) -> None:
        """`backend` keeps its buffers in place until it is resized. None closes the shortcut."""
        self.backend = backend
        inputs, self._outputs = (backend.inputs(0), backend.outputs(0)) if backend else ([], [])
        self._inputs = [(at, x, x.dtype, x.shape) for at, x in enumerate(inputs)]

    def fill(self, arrays: Sequence[object]) -> bool:
        """Copy the inputs in, unless any needs converting or is wrong."""
        if len(arrays) != len(self._inputs):
            return False
        for at, buffer, dtype, shape in self._inputs:
            x = arrays[at]
            if type(x) is not np.ndarray or x.dtype != dtype or x.shape != shape:
                return False
            if at and x.base is buffer.base:  # an earlier input may land on it
                return False
        for at, buffer, _, _ in self._inputs:
            buffer[...] = arrays[at]
        return True

    def results(self) -> Arrays:
        return self._named(map(np.ndarray.copy, self._outputs))
