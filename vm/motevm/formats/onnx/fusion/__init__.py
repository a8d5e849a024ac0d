"""Turns the float instructions that operators emit into the fused and integer ones that run."""

from __future__ import annotations

from motevm.formats.onnx.fusion import folding, integers, sinking
from motevm.formats.onnx.fusion.sweep import Sweep
from motevm.isa import Array, Tensor
from motevm.program import Entry
from motevm.program.rewrite import without_dead_code

# A later sweep takes what an earlier one has left: only when every quantisation has claimed its
# layer is it known which layers have a float result.
_SWEEPS = (
    (folding.fold_clamp, folding.fold_affine, sinking.sink_conversion, integers.absorb_quantise),
    (integers.store_weights,),
    (folding.fold_flatten,),
)


def fuse(entry: Entry, steps: dict[Tensor, Array]) -> Entry:
    entry = without_dead_code(entry)
    for rules in _SWEEPS:
        entry = Sweep(entry, rules, steps).run()
    return entry
