"""A wheel carries everything that cross-compiling needs."""

import os
import subprocess
import sys
import sysconfig
import zipfile

from motevm.device import find_device, firmware
from support import DIGITS, ROOT


def test_a_wheel_runs_the_example_away_from_the_checkout(tmp_path):
    firmware.common_product(find_device("cortex-m4"), "server.elf")  # skips without the tools
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "-Ccmake.build-type=Debug", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("motevm-*-abi3-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    # -S leaves out the hook by which the editable install points at the checkout.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    for command in (["run", "--target", "host"], ["firmware", "-o", "fw.elf"]):
        arguments = [*command, DIGITS, DIGITS.with_name("7.png")]
        done = subprocess.run(
            [sys.executable, "-S", "-c", "from motevm.cli import main; main()", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=True,
        )
        assert ("class 7: 0.9" if command[0] == "run" else "bytes of code") in done.stdout
