"""Custom operators and delegates travel with the library."""

import shutil
from pathlib import Path

import pytest

from export.projects import build, run, run_main, sources
from motevm import MoteError
from support import DIGITS, ROOT, TARGETS

CUSTOM = ROOT / "examples" / "custom"


@pytest.mark.parametrize("target", [t for t in TARGETS if t in ("host", "cortex-m4")])
def test_an_operator_and_a_delegate_give_the_emulators_answers(export, target):
    plugins = ["--plugin", CUSTOM / "peak_hold.py", "--plugin", CUSTOM / "dense_engine.py"]
    assert "cannot run" not in export(CUSTOM / "meter.masm", DIGITS, *plugins, "--target", target)
    assert {"peak_hold.c", "dense_engine.c"} < {path.name for path in sources()}
    assert run(build(sources(), target=target), target).count("self-test passed") == 2


def plugin(folder, c_file="mine.c", c_symbol="mine"):
    """The arguments for a model whose operator has no NumPy meaning."""
    (folder / "inc").mkdir()
    (folder / "inc" / "api.h").write_bytes(b'/* caf\xe9 */\n#include "mote.h"\n')
    text = (CUSTOM / "peak_hold.c").read_text().replace('"mote.h"', '"inc/api.h"')
    (folder / c_file).write_text(text.replace("peak_hold", "mine").replace("PeakHold", "OnlyC"))
    (folder / "m.masm").write_text((CUSTOM / "meter.masm").read_text().replace("PeakHold", "OnlyC"))
    (folder / "mine.py").write_text(f"""
from motevm.custom import Operator, Plan, register

class OnlyC(Operator):
    name, c_symbol, c_files = "OnlyC", {c_symbol!r}, {(c_file,) if c_symbol else ()!r}

    def plan(self, node):
        return Plan(node.inputs, state_bytes=8)

register(OnlyC())
""")
    return folder / "m.masm", "--plugin", folder / "mine.py"


def test_an_operator_in_c_alone_brings_its_headers_and_has_no_known_answer(export, tmp_path):
    assert "the emulator cannot run m" in export(*plugin(tmp_path))
    shutil.rmtree("inc")
    assert b"caf\xe9" in Path("lib/src/api.h").read_bytes()
    run_main("""
        #include "mote_m.h"
        int main(void) {
            mote_vm vm;
            CHECK(m_init(&vm) == MOTE_OK && m_self_test(&vm));
            for (int level = 500; level >= 0; level -= 500) {
                m_input(&vm)[0] = level;
                CHECK(m_run(&vm) == MOTE_OK);
            }
            CHECK(m_output(&vm)[0] == 400);
        }""")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"c_file": "MOTE_m.c"}, "two files of the library would be named MOTE_m.c"),
        ({"c_file": "a;b.c"}, "may misread 'a;b.c'"),
        ({"c_symbol": None}, "need a C implementation"),
    ],
)
def test_an_operator_that_cannot_travel_is_refused(export, tmp_path, fields, message):
    with pytest.raises(MoteError, match=message):
        export(*plugin(tmp_path, **fields))
    assert not Path("lib").exists()
