"""Valid files of each format for the mutations to start from. Each function makes number `n`."""

import functools

import numpy as np
import onnx

import motevm
from motevm.formats import masm, mote
from random_programs import random_chain, random_entries, random_program
from support import CORPUS, ROOT
from tflite_import import elementwise_cases, layer_cases, movement_cases  # noqa: F401
from tflite_import.cases import CASES
from tflite_import.graphs import new_graph

_LARGEST_BYTES = 32_000  # larger models only repeat their layers, and take longer


def real_files(suffix, largest=_LARGEST_BYTES, folders=(ROOT / "examples", CORPUS)):
    paths = (path for folder in folders for path in sorted(folder.rglob(f"*{suffix}")))
    return [path for path in paths if path.stat().st_size <= largest]


def _real(suffix, rng):
    paths = real_files(suffix)
    return paths[rng.integers(len(paths))]


def tflite(n):
    """A real model, or one operator with random types and options."""
    rng = np.random.default_rng(n)
    if rng.random() < 0.15:
        return _real(".tflite", rng).read_bytes()
    kind, graph = str(rng.choice(sorted(CASES))), new_graph(n)
    types = [name for judged in CASES[kind].judges.values() for name in judged]
    CASES[kind].build(graph, kind, str(rng.choice(types)))
    return graph.model.content()


@functools.cache
def _node_cases():
    from onnx_import.backend import node_cases, reasons_to_refuse  # takes seconds

    cases = {}
    for case in node_cases():
        if not reasons_to_refuse(case) and case.model.ByteSize() < _LARGEST_BYTES:
            cases.setdefault(case.model.graph.node[-1].op_type, []).append(case)
    return list(cases.values())


def onnx_model(n):
    """A real model, or one of ONNX's node cases."""
    from onnx_import.backend import as_array, bound_names

    rng = np.random.default_rng(n)
    if rng.random() < 0.15:
        return _real(".onnx", rng).read_bytes()
    cases = _node_cases()[rng.integers(len(_node_cases()))]
    case, model = cases[rng.integers(len(cases))], onnx.ModelProto()
    model.CopyFrom(case.model)
    for port, value in zip(model.graph.input, case.data_sets[0][0], strict=True):
        if port.name in bound_names(model.graph) or rng.random() < 0.25:
            model.graph.initializer.append(onnx.numpy_helper.from_array(as_array(value), port.name))
    return model.SerializeToString()


def _program(n):
    rng = np.random.default_rng(n)
    if rng.random() < 0.15:
        return motevm.load(rng.choice(real_files(".masm", 3000, [ROOT / "tests"])))
    return rng.choice([random_program] * 6 + [random_chain, random_entries])(n)[0]


ORIGINALS = {
    ".tflite": tflite,
    ".onnx": onnx_model,
    ".mote": lambda n: mote.dumps(_program(n)),
    ".masm": lambda n: masm.dumps(_program(n)).encode(),
}
