"""A camera pipeline as one program: crop, resize, the digit classifier, and its top three.

python examples/camera/read_digit.py [TARGET]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import motevm

DIGITS = Path(__file__).parent.parent / "digits"
FRAME = (120, 160)
BOX = 48
CORNERS = {0: (10, 4), 3: (60, 56), 7: (30, 110)}


def build() -> motevm.Program:
    b = motevm.Builder()
    frame = b.input("frame", FRAME, "uint8", scale=1 / 255)
    top, left = b.input("corner", (2,), "int32")
    crop = frame[None, top : top + BOX, left : left + BOX, None]
    scores = b.call(motevm.load(DIGITS / "digits_int8.tflite"), b.resize(crop, (8, 8)))
    best, digits = b.top_k(scores[0], 3)
    b.output("digits", digits)
    b.output("scores", b.dequantize(best))
    return b.build()


def scene() -> np.ndarray:
    """A made-up frame, with the sample digits at CORNERS."""
    frame = Image.new("L", FRAME[::-1])
    for digit, (top, left) in CORNERS.items():
        frame.paste(Image.open(DIGITS / f"{digit}.png").resize((BOX, BOX)), (left, top))
    return np.asarray(frame)


def main(target: str = "cortex-m4") -> None:
    with motevm.VM(build(), target=target) as vm:
        print(f"{vm.arena_bytes} bytes of RAM on {target}")
        for corner in CORNERS.values():
            digits, scores = vm.run(frame=scene(), corner=corner)
            print(f"at {corner}: digit {digits[0]}, score {scores[0]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
