"""Random byte edits and truncations of real files: PYTHONPATH=tests python -m fuzz.models.edits

Each copy is loaded and run on the host, whatever its size and at the default run limit. The files
are those of examples/ and of the outside corpus, and each of them saved as .mote.
"""

import argparse
import contextlib
import faulthandler
import resource
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

import motevm
from fuzz.models.mutations import edited, resealed
from fuzz.models.originals import real_files
from fuzz.models.trial import run
from motevm import MoteError
from motevm.formats import mote
from motevm.isa.machine import INSTRUCTION_LIMIT

SUFFIXES = (".tflite", ".onnx", ".mote")


def real_contents(**where):
    paths = {suffix: real_files(suffix, **where) for suffix in SUFFIXES[:2]}
    contents = {suffix: [path.read_bytes() for path in paths[suffix]] for suffix in paths}
    contents[".mote"] = []
    for path in (*paths[".tflite"], *paths[".onnx"]):
        with contextlib.suppress(MoteError):
            contents[".mote"].append(mote.dumps(motevm.load(path)))
    return contents


def edited_outcome(contents, suffix, number, folder):
    random = Random(f"{suffix} {number}")
    content = edited(random, contents[suffix][number % len(contents[suffix])])
    if suffix == ".mote" and random.random() < 0.75:  # or the checksum would stop them all
        content = resealed(content)
    (path := folder / f"edited{suffix}").write_bytes(content)
    stage = "refused at load"
    with contextlib.suppress(MoteError):
        program, stage = motevm.load(path), "refused at link or run"
        run(program, "host", random, INSTRUCTION_LIMIT)
        stage = "ran"
    return stage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="of copies in each format")
    count = parser.parse_args().count
    faulthandler.enable()
    contents = real_contents(largest=2**30)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in SUFFIXES:
            outcomes, slowest = Counter(), 0
            for number in range(count):
                start = time.process_time()
                try:
                    outcomes[edited_outcome(contents, suffix, number, Path(folder))] += 1
                except Exception as error:
                    outcomes[f"FAILED: copy {number}: {error!r}"] += 1
                slowest = max(slowest, time.process_time() - start)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
            print(
                f"{count:,} copies of {len(contents[suffix])} {suffix} files: {dict(outcomes)};"
                f" the slowest took {slowest:.1f} s; {peak:.0f} MB at most so far",
                flush=True,
            )


if __name__ == "__main__":
    main()
