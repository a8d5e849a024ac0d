"""Writes a program as a .tflite file, and runs that in the reference interpreters and in motevm."""

import platform
import tempfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

import motevm
from motevm.formats.tflite.reader import parse
from support import assert_same, run_all
from tflite_import.references import load_bytes


def written(program):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.tflite"
        motevm.save(program, path)
        return path.read_bytes()


def kinds(content):
    return [operator.kind for operator in parse(content).reachable_operators()]


def unpacked(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def litert(content, runs, resolver=interpreter.OpResolverType.BUILTIN_REF):
    model = interpreter.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    inputs = model.get_input_details()
    results = []
    for arrays in runs:
        for details, array in zip(inputs, arrays, strict=True):
            model.resize_tensor_input(details["index"], np.shape(array), strict=True)
        model.allocate_tensors()
        for details, array in zip(inputs, arrays, strict=True):
            model.set_tensor(details["index"], array)
        model.invoke()
        results.append([_output(model, details) for details in model.get_output_details()])
    return results


def _output(model, details):
    is_empty = 0 in details["shape"]  # get_tensor refuses those
    return (
        np.empty(details["shape"], details["dtype"])
        if is_empty
        else model.get_tensor(details["index"])
    )


def litert_as_shipped(content, runs):
    """With its optimised kernels and XNNPACK, as users get it."""
    return litert(content, runs, interpreter.OpResolverType.AUTO)


def micro(content, runs):
    if platform.machine() != "x86_64":
        pytest.importorskip("tflite_micro", reason="tflite-micro has wheels for x86-64 only")
    from tflite_micro.python.tflite_micro import runtime

    model = runtime.Interpreter.from_bytes(content, arena_size=2**24)
    count = len(parse(content).subgraphs[0].outputs)
    results = []
    for arrays in runs:
        for position, array in enumerate(arrays):
            model.set_input(array, position)
        model.invoke()
        results.append([np.array(model.get_output(i)) for i in range(count)])
    return results


def reloaded(content, runs, shapes=None):
    return run_all(load_bytes(content, shapes), runs, "emulator")


def assert_close(got, want, steps=0):
    """Integers are within `steps`, and floats agree to 1e-4."""
    for outputs, expected in zip(got, want, strict=True):
        for a, b in zip(outputs, expected, strict=True):
            if b.dtype.kind == "S":
                assert a.tolist() == b.tolist()
            elif steps and b.dtype.kind in "iu":
                assert (a.shape, a.dtype) == (b.shape, b.dtype)
                np.testing.assert_allclose(a.astype(np.int64), b, rtol=0, atol=steps)
            else:
                assert_same(a, b)


def check(program, runs, judges=(micro, litert, reloaded), steps=0):
    """Each judge gives the emulator's outputs from the written file, whose bytes this returns."""
    content, expected = written(program), run_all(program, runs, "emulator")
    for judge in judges:
        try:
            assert_close(judge(content, runs), expected, steps)
        except AssertionError as error:
            error.add_note(f"in {judge.__name__}, with {' '.join(kinds(content))}")
            raise
    return content
