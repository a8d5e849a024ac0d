"""What refusing an oversized file costs, and how the cost of a valid model grows with its size.

    PYTHONPATH=tests python benchmarks/limits.py refusals
    PYTHONPATH=tests python benchmarks/limits.py growth [SMALL LARGE [NAME...]]

Each file is handled in a process of its own. Times are processor time, once motevm is imported.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import motevm
from motevm.compiler import Options, link


def measure(path: Path) -> None:
    if path.suffix == ".onnx":
        import onnx  # noqa: F401
    seconds = {}

    def timed(stage, work):
        start = time.process_time()
        try:
            return work()
        finally:
            seconds[stage] = time.process_time() - start

    try:
        program = timed("load", lambda: motevm.load(path))
    except motevm.MoteError:
        pass
    else:
        timed("save .masm", lambda: motevm.save(program, path.with_name("copy.masm")))
        timed("save .mote", lambda: motevm.save(program, path.with_name("copy.mote")))
        timed("load .mote", lambda: motevm.load(path.with_name("copy.mote")))
        timed("link", lambda: link(program, "arm_dsp", Options("ram")))
    print(json.dumps([seconds, peak_megabytes()]))


def peak_megabytes() -> float:
    """Of this program alone; getrusage would count the parent that it was forked from."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measured(name: str, content: bytes) -> tuple[dict[str, float], float]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_bytes(content)
        command = [sys.executable, __file__, "measure", path]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def refusals() -> None:
    from formats.oversized import OVERSIZED

    for name, (make, _) in OVERSIZED.items():
        seconds, peak = measured(name, content := make())
        assert list(seconds) == ["load"], f"{name} was not refused"
        print(
            f"{name:28} {len(content):7,} bytes {seconds['load']:6.2f} s {peak:5.0f} MB", flush=True
        )


def growth(small: str = "1000", large: str = "8000", *names: str) -> None:
    """For each stage, the microseconds per unit of size in the small model and in the large one."""
    from formats.growing import GROWING

    for name in names or GROWING:
        sizes = int(small), int(large)
        (first, low), (second, high) = (measured(name, GROWING[name](n)) for n in sizes)
        cells = (
            f"{s} {1e6 * first[s] / sizes[0]:.0f} to {1e6 * second[s] / sizes[1]:.0f}"
            for s in first
        )
        print(f"{name:18} {', '.join(cells)}; {low:.0f} to {high:.0f} MB", flush=True)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command == "measure":
        measure(Path(*arguments))
    else:
        {"refusals": refusals, "growth": growth}[command](*arguments)
