"""What the tests of the commands share."""

import numpy as np
import pytest

import motevm
from motevm import cli


@pytest.fixture
def stderr_so_far():
    return []


@pytest.fixture
def mote(tmp_path, monkeypatch, capsys, stderr_so_far):
    """Runs a command in an empty folder, and gives what it printed. A refusal is a MoteError."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        cli.app(list(map(str, arguments)), standalone_mode=False)
        printed = capsys.readouterr()
        stderr_so_far.append(printed.err)
        return printed.out

    return run


@pytest.fixture
def notes(stderr_so_far):
    """Gives what the last command wrote to stderr."""
    return lambda: stderr_so_far[-1]


@pytest.fixture
def echo(mote):
    """Saves a model whose output y is its input x, and gives the file's name."""

    def save(shape, dtype, **scale):
        b = motevm.Builder()
        b.output("y", b.input("x", shape, dtype, **scale))
        motevm.save(b.build(), "echo.mote")
        return "echo.mote"

    return save


@pytest.fixture
def received(mote, echo):
    """Gives the values that `mote run` hands to an input of this shape and type."""

    def run(shape, dtype, *arguments, **scale):
        mote("run", echo(shape, dtype, **scale), *arguments, "-o", "y.npz")
        return np.load("y.npz")["y"]

    return run
