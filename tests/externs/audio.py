"""Made-up sound, and tflite-micro to judge what is made of it."""

import numpy as np
import pytest

RATE = 16_000


def recording():
    """Two seconds: silence, vowels, a whisper, and then noise and square waves at full scale."""
    rng, time = np.random.default_rng(0), np.arange(RATE) / RATE
    phase = 2 * np.pi * np.cumsum(120 + 40 * np.sin(7 * time)) / RATE
    formant = 700 + 1500 * time
    voice = sum(np.sin(k * phase) / (1 + ((140 * k - formant) / 300) ** 2) for k in range(1, 30))
    parts = [
        np.zeros(1600),
        4000 * voice * np.sin(3 * np.pi * time) ** 2 + rng.normal(0, 30, RATE),
        rng.normal(0, 2, 1600),
        rng.normal(0, 40_000, 4800),
        np.sign(np.sin(2 * np.pi * 440 * time[:4800])) * 32768,
        np.full(1600, -32768),
        np.zeros(1600),
    ]
    return np.concatenate(parts).clip(-32768, 32767).astype(np.int16)


def micro_interpreter(path):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    return runtime.Interpreter.from_file(str(path), arena_size=2**20)


def invoke(interpreter, x):
    interpreter.set_input(np.ascontiguousarray(x), 0)
    interpreter.invoke()
    return np.array(interpreter.get_output(0))
