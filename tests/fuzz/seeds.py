"""Writes images of random programs into a folder, for the fuzzer to start from."""

import sys
from pathlib import Path

from motevm.compiler import Options, link
from random_programs import random_chain, random_program

for seed in range(400):
    program, _ = random_chain(seed) if seed % 5 == 0 else random_program(seed)
    image = link(program, "portable", Options("ram" if seed % 2 else "speed"))
    if len(image.data) < 16_000:
        (Path(sys.argv[1]) / f"seed-{seed}").write_bytes(image.data)
