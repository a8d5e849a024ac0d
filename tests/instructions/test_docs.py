"""The pages on instructions, formats and the builder are true."""

import re

import numpy as np

import motevm
from instructions.reference import PAGE, current_page
from motevm.formats import masm
from support import ROOT, run_everywhere


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


def test_the_instruction_reference_is_current():
    assert PAGE.read_text() == current_page(), "run tests/instructions/reference.py"


def test_the_recipe_runs():
    program = masm.loads(examples("formats.md")[0])
    x = np.arange(24, dtype=np.float32).reshape(6, 4)
    first, second = run_everywhere(program, [(x, 1), (x, 1)])
    np.testing.assert_equal((first["window"], second["runs"]), (x[1:3, ::-1] * 2**3, 2))


def test_the_builder_examples_run(tmp_path, monkeypatch):
    b = motevm.Builder()
    b.output("y", b.input("x", (1, 8, 8, 1), "int8", scale=1 / 255, zero_point=-128).reshape(1, 64))
    motevm.save(b.build(), tmp_path / "classifier.mote")
    monkeypatch.chdir(tmp_path)
    sensor, camera = ({"motevm": motevm, "np": np} for _ in range(2))
    for example, names in zip(examples("builder.md"), (sensor, camera), strict=True):
        exec(example, names)
    means = run_everywhere(sensor["program"], [[[8, 16, 0]], [[8, 0, 8]]])
    np.testing.assert_equal(means, [[[1, 2, 0]], [[2, 2, 1]]])
    frame = np.zeros((120, 160), np.uint8)
    frame[10:18, 28:36] = 255
    (outputs,) = run_everywhere(camera["program"], [(frame, (10, 20))])
    assert (outputs["classes"][0, 0], round(float(outputs["scores"][0, 0]), 3)) == (1, 1)


def test_the_builder_page_names_every_method():
    methods = [name for name in dir(motevm.Builder) if not name.startswith("_")]
    assert [name for name in methods if f"`{name}(" not in page("builder.md")] == []
