"""One small function per TFLite operator. Importing a module registers its functions."""

from motevm.formats.tflite.operators import (  # noqa: F401
    activations,
    arithmetic,
    blocks,
    control,
    conversions,
    gathers,
    layers,
    lists,
    movement,
    normalization,
    recurrent,
    reductions,
    resampling,
    slices,
    spectra,
    unary,
    variables,
)
