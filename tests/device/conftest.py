import os
import shutil

import pytest

from device.boards import Flash, host_build, wired


@pytest.fixture
def board(tmp_path):
    """The serial server on the host, with a `port` and a blank `flash`."""
    if not (shutil.which("clang") or os.environ.get("CI")):
        pytest.skip("clang is not installed")
    flash = Flash(tmp_path / "flash")
    with wired([host_build("board"), tmp_path / "flash"]) as wire:
        wire.flash = flash
        yield wire
