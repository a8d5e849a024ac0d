"""The inputs and outputs beside a frozen program: a line of JSON for each run, in order."""

import base64
import json

import numpy as np


def dumps(runs):
    """Each run is (entry, inputs, outputs)."""

    def spelled(arrays):
        return [[x.dtype.str, x.shape, base64.b64encode(x.tobytes()).decode()] for x in arrays]

    rows = ([entry, *map(spelled, sides)] for entry, *sides in runs)
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def loads(text):
    def arrays(side):
        return [
            np.frombuffer(base64.b64decode(raw), kind).reshape(shape) for kind, shape, raw in side
        ]

    return [(entry, *map(arrays, sides)) for entry, *sides in map(json.loads, text.splitlines())]
