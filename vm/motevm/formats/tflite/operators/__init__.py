"""One small function per TFLite operator. Importing a module registers its functions."""

from motevm.formats.tflite.operators import (  # noqa: F401
    arithmetic,
    conversions,
    layers,
    movement,
    normalization,
    reductions,
    slices,
)
