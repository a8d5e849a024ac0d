"""Instances of TFLite_Detection_PostProcess in a .tflite graph."""

import numpy as np

from externs.signal_cases import custom

OPTIONS = {
    "max_detections": 10,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.4,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def detector(
    g, boxes=60, classes=4, background=1, kind="f32", levels=0, pitch=4, rows=0, **options
):
    """Scores take only so many `levels`, if given, so that they tie. Without `rows`, the outputs
    have no shapes, as in a converter's file."""
    zero = {"u8": 0, "i8": -128}.get(kind)
    grids = [None] * 3 if zero is None else [(0.03, 128 + zero), (1 / 256, zero), (1 / 255, zero)]
    encodings = g.input((1, boxes, pitch), kind, grids[0])
    scores = g.input((1, boxes, classes + background), kind, grids[1])
    if zero is None:
        uniform = lambda: g.rng.random(scores.shape, np.float32) * 1.5 - 0.5  # noqa: E731
        scores.draw = (lambda: np.round(uniform() * levels) / levels) if levels else uniform
    anchors = np.hstack([g.rng.uniform(0.3, 0.7, (boxes, 2)), g.rng.uniform(0.2, 0.5, (boxes, 2))])
    anchors = g.constant(anchors if zero is None else np.rint(anchors * 255) + zero, kind, grids[2])
    shapes = [(1, rows, 4), (1, rows), (1, rows), (1,)] if rows else [()] * 4
    return custom(
        g,
        "TFLite_Detection_PostProcess",
        [encodings, scores, anchors],
        [("f32", shape) for shape in shapes],
        **OPTIONS | {"num_classes": classes} | options,
    )
