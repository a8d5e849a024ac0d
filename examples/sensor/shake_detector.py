"""A streaming sensor model: it takes one accelerometer sample per run, and remembers the rest.

python examples/sensor/shake_detector.py [TARGET]
"""

import sys

import numpy as np

import motevm

WINDOW = 32
SHAKE_BIN = 4  # four swings per window
THRESHOLD = 0.3


def build() -> motevm.Program:
    b = motevm.Builder()
    ring = b.state("ring", np.zeros((WINDOW, 3), np.float32))
    head = b.state("head", 0)
    position = head.read()
    ring[position] = b.input("sample", (3,))  # in place: one row, whatever the window's length
    head.write((position + 1) % WINDOW)
    # A spectrum's magnitudes do not depend on where the ring starts.
    spectrum = b.unary("abs", b.fft(ring.read().transpose(1, 0)))
    swing = b.reduce("max", spectrum[:, SHAKE_BIN], axis=0) * (2 / WINDOW)
    b.output("swing", swing)
    b.output("shaking", swing > THRESHOLD)
    return b.build()


def samples() -> np.ndarray:
    """Made-up data: a device at rest, then shaken for two windows, then at rest again."""
    time = np.arange(6 * WINDOW)
    data = np.random.default_rng(0).normal(0, 0.02, (len(time), 3)) + np.array([0, 0, 1])
    shaken = slice(2 * WINDOW, 4 * WINDOW)
    data[shaken, 0] += 0.8 * np.sin(2 * np.pi * SHAKE_BIN * time[shaken] / WINDOW)
    return data


def main(target: str = "cortex-m4") -> None:
    with motevm.VM(build(), target=target) as vm:
        print(f"{vm.arena_bytes} bytes of RAM on {target}")
        was_shaking = False
        for time, sample in enumerate(samples()):
            if (shaking := bool(vm.run(sample)["shaking"])) != was_shaking:
                print(f"sample {time}: {'shaking' if shaking else 'at rest'}")
            was_shaking = shaking


if __name__ == "__main__":
    main(*sys.argv[1:])
