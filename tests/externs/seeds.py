"""Small programs that between them call every built-in operator, for fuzzers to start from."""

from externs.detection_cases import detector
from externs.signal_cases import CASES, NAMES
from tflite_import.graphs import new_graph
from tflite_import.references import load


def _graphs():
    for build, instances in CASES.items():
        by_type = {a[0] if a[0] in NAMES else None: a for a in reversed(instances)}
        for arguments in by_type.values():
            build(graph := new_graph(build.__name__), *arguments)
            yield graph
    for kind, by_class in [("f32", False), ("f32", True), ("u8", False), ("i8", True)]:
        options = {"max_detections": 3, "max_classes_per_detection": 2, "use_regular_nms": by_class}
        detector(graph := new_graph(kind), boxes=9, kind=kind, **options)
        yield graph


def seed_programs():
    """Yields (program, the inputs of two runs)."""
    for graph in _graphs():
        yield load(graph), graph.runs()
