"""One small function per ONNX operator. Importing a module registers its operators."""

from motevm.formats.onnx.operators import (  # noqa: F401
    activations,
    attention,
    control,
    convolution,
    elementwise,
    indexing,
    linear,
    movement,
    normalization,
    pooling,
    quantization,
    recurrent,
    reductions,
    resize,
    sampling,
    scatter,
    sequences,
    shapes,
    signal,
    traditional,
)
