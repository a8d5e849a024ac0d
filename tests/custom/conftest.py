import runpy

import pytest

from motevm.isa import custom
from support import ROOT

EXAMPLES = ROOT / "examples" / "custom"


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(custom, "_OPERATORS", dict(custom._OPERATORS))


@pytest.fixture
def peak_hold():
    """The example operator's class. An instance is registered."""
    return runpy.run_path(EXAMPLES / "peak_hold.py")["PeakHold"]


@pytest.fixture
def dense_engine():
    return runpy.run_path(EXAMPLES / "dense_engine.py")["DenseEngine"]()
