"""The work of loading, saving and linking grows in line with the model. It is counted in calls."""

import cProfile
import pstats

import pytest

import motevm
from formats.growing import GROWING
from motevm.compiler import Options, link
from motevm.compiler.memory import coalescing, ordering, placement
from motevm.formats import masm, mote


def calls(path, content):
    path.write_bytes(content)
    with cProfile.Profile() as profile:
        program = motevm.load(path)
        mote.loads(mote.dumps(program))
        masm.dumps(program)
        link(program, "portable", Options("speed"))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("name", GROWING)
def test_four_times_the_model_is_about_four_times_the_work(name, tmp_path, monkeypatch):
    # The planner's searches level off only in models too large for a quick test.
    monkeypatch.setattr(coalescing, "_MOST_EFFORT", 16)
    monkeypatch.setattr(ordering, "_LONGEST_SEARCH", 16)
    monkeypatch.setattr(placement, "_MOST_CROWDING", 2)
    monkeypatch.setattr(placement, "_SEARCH_EFFORT", 0)
    _, small, large = (calls(tmp_path / name, GROWING[name](n)) for n in (6, 40, 160))
    assert large < 4.5 * small
