"""What the tests of the commands share."""

import pytest

from motevm import cli


@pytest.fixture
def mote(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives what it printed. A refusal is a MoteError."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        cli.app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run
