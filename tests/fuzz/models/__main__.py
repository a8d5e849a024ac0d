"""Fuzzes one reader: PYTHONPATH=tests python -m fuzz.models .onnx FOLDER [--seconds N]

Any outcome but success or a MoteError is a finding, and so is a file that takes too much processor
time or memory. One file of each kind is left in the folder. After a crash, see `current` there.
"""

import argparse
import faulthandler
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from fuzz.models.mutations import MUTATORS
from fuzz.models.trial import damaged_files, outcome

_MOST_SECONDS = 10
_MOST_BYTES = 4 * 2**30


class TooSlow(BaseException):
    pass


def _interrupt(*_):
    raise TooSlow


def timed_outcome(path):
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    signal.setitimer(signal.ITIMER_VIRTUAL, 6 * _MOST_SECONDS)  # ends a process that hangs in C
    try:
        return outcome(path, Random(path.read_bytes()))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def kind_of(error):
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "/motevm/" in f.filename]
    place = f"{Path(frames[-1].filename).stem}-{frames[-1].name.strip('<>')}" if frames else "test"
    return f"{type(error).__name__}-{place}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suffix", choices=MUTATORS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of processor time")
    parser.add_argument("--first", type=int, default=0, help="the number of the first original")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, _interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    path, outcomes, findings = args.folder / f"current{args.suffix}", Counter(), Counter()
    for n, content in damaged_files(args.suffix, args.first):
        if time.process_time() > args.seconds:
            break
        path.write_bytes(content)
        try:
            outcomes[timed_outcome(path)] += 1
        except (Exception, TooSlow) as error:
            findings[kind := kind_of(error)] += 1
            if findings[kind] == 1:
                print(f"from original {n}: {kind}: {error}", flush=True)
                path.rename(kept := path.with_stem(kind))
                kept.with_suffix(".txt").write_text(traceback.format_exc())
    print(f"{outcomes.total() + findings.total():,} files: {dict(outcomes)}; {dict(findings)}")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
