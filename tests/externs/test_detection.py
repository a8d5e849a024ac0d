"""TFLite_Detection_PostProcess against tflite-micro, and LiteRT for what that cannot run."""

import numpy as np
import pytest

import motevm
from externs.detection_cases import detector
from support import assert_same, run_everywhere
from tflite_import.graphs import new_graph
from tflite_import.references import assert_matches, load, run_litert, run_micro

MODES = (False, True)


def blanked(reference):
    """Neither reference clears the rows that it does not fill. We do."""

    def run(graph, runs):
        results = reference(graph, runs)
        for arrays in results:
            for first in range(0, len(arrays), 4):
                *lists, count = arrays[first : first + 4]
                for values in lists:
                    values[:, int(count[0]) * getattr(graph, "rows_each", 1) :] = 0
        return results

    return run


def test_both_modes_match_tflite_micro():
    graph = new_graph("detection")
    for by_class in MODES:
        for options in [
            {},
            {"levels": 4},
            {"levels": 2, "nms_score_threshold": 0.5, "boxes": 150},
            {"levels": 4, "nms_score_threshold": -0.25, "max_detections": 40},
            {"levels": 1, "nms_score_threshold": 0.0, "classes": 1, "max_detections": 40},
            {"nms_score_threshold": 2.0},
            {"nms_score_threshold": 0.97},
            {"nms_iou_threshold": 1.0},
            {"nms_iou_threshold": 0.01},
            {"detections_per_class": 2},
            {"background": 0, "classes": 1, "pitch": 6},
            {"boxes": 1, "max_detections": 3},
            {"boxes": 300, "classes": 20, "max_detections": 1},
        ]:
            detector(
                graph, rows=options.get("max_detections", 10), use_regular_nms=by_class, **options
            )
    runs = graph.runs(3)
    assert_matches(graph, blanked(run_micro), runs)
    counts = {int(count[0]) for count in run_micro(graph, runs)[0][3::4]}
    assert {0, 1, 8, 10} < counts


def test_uint8_inputs_and_unshaped_outputs_match_litert():
    graph = new_graph("quantised")
    for by_class in MODES:
        for threshold in (1e-8, 250 / 256, 1.5):
            detector(graph, kind="u8", use_regular_nms=by_class, nms_score_threshold=threshold)
    assert_matches(graph, blanked(run_litert))


@pytest.mark.parametrize("by_class", MODES)
def test_int8_inputs_give_what_uint8_ones_do(by_class):
    signed, unsigned = new_graph("eight"), new_graph("eight")
    detector(signed, kind="i8", use_regular_nms=by_class)
    detector(unsigned, kind="u8", use_regular_nms=by_class)
    runs = unsigned.runs(1)
    flipped = [[(x ^ 128).view(np.int8) for x in runs[0]]]
    (got,) = run_everywhere(load(signed), flipped, ["host"])
    for ours, theirs in zip(got, blanked(run_litert)(unsigned, runs)[0], strict=True):
        assert_same(ours, theirs)


def test_several_classes_of_a_detection_lie_together_as_in_litert():
    graph = new_graph("several")
    graph.rows_each = 3
    for options in ({}, {"nms_score_threshold": 0.98}, {"classes": 3}):
        detector(graph, max_classes_per_detection=3, **options)
    assert_matches(graph, blanked(run_litert))


def test_several_classes_are_those_that_tflite_micro_scatters():
    """It strides twice, so it needs outputs with rows to spare, and counts rows."""
    graph = new_graph("scattered")
    detector(graph, max_classes_per_detection=2, levels=4, rows=50)
    runs = graph.runs(1)
    (ours,), (theirs,) = run_everywhere(load(graph), runs, ["host"]), run_micro(graph, runs)
    rows = np.arange(2 * int(ours[3][0]))
    assert theirs[3] == len(rows) > 2
    for got, want in zip(ours[:3], theirs[:3], strict=True):
        assert_same(got[0, rows], want[0, 2 * rows + rows % 2])


@pytest.mark.parametrize("by_class", MODES)
def test_values_that_are_no_numbers_do_no_harm(by_class):
    graph = new_graph("wild")
    detector(graph, use_regular_nms=by_class)
    ((encodings, scores),) = graph.runs(1)
    scores[0, ::2] = scores[0, 1::4, 1] = np.nan
    encodings[0, ::3, 2] = -1e9  # boxes with no area
    ((_, _, best, count),) = run_everywhere(load(graph), [[encodings, scores]], ["host"])
    assert count == 10 and best[0, 0] == np.nanmax(scores[..., 1:]) and (np.diff(best) <= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 2}, "'num_classes' is 2"),
        ({"nms_iou_threshold": 0.0}, "must be above 0"),
        ({"h_scale": 0.0}, "must not be 0"),
        ({"max_detections": 0}, "'max_detections' is 0"),
        ({"pitch": 3}, r"takes boxes \[1, n, 4 or more\]"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(options, message):
    detector(graph := new_graph(), **options)
    with pytest.raises(motevm.MoteError, match=message):
        load(graph)
