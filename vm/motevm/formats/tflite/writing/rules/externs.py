"""Custom operators."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

from motevm import isa
from motevm.errors import require
from motevm.formats.tflite.scales import Affine
from motevm.formats.tflite.writing.fitting import labelled
from motevm.formats.tflite.writing.writer import Writer, rule
from motevm.isa import Tensor


@rule(isa.Extern)
def custom(w: Writer, op: isa.Extern, *outputs: Tensor) -> Sequence[Tensor]:
    require(":" not in op.name, "it is not a TFLite custom operator")
    is_private = not op.state or w.state_uses[op.state] == 1
    require(is_private, "it shares its state, and each custom operator keeps its own")
    pairs = zip(op.scales or repeat(0), op.zero_points or repeat(0), strict=False)
    affines = (Affine(scale, zero) if scale else None for scale, zero in pairs)
    inputs = [w.relabel(x, next(affines)) for x in op.inputs]
    like = [labelled(y, next(affines)) for y in outputs]
    options = op.options.array if op.options else None
    return w.call_all("CUSTOM", inputs, like, custom_code=op.name, custom_options=options)
