"""Kernel families: each pairs a folder of csrc/kernels with the packers for its tiles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from motevm import abi
from motevm.compiler.kernels import arm_dsp, portable
from motevm.compiler.kernels.channels import (
    FAST_SHIFTS,
    FAST_SUM,
    FastChannels,
    blocks_of,
    fast_channels,
)

__all__ = [
    "FAMILIES",
    "FAST_SHIFTS",
    "FAST_SUM",
    "Family",
    "FastChannels",
    "blocks_of",
    "fast_channels",
]


@dataclass(frozen=True)
class Family:
    name: str
    pack_gemm: Callable[[FastChannels], bytes | None]  # None if its kernel cannot take the layer
    pack_depthwise: Callable[[FastChannels], bytes]

    @property
    def tiles(self) -> dict[str, int]:
        return abi.tiles(self.name)


FAMILIES = {
    family.name: family
    for family in (
        Family("portable", portable.pack_gemm, portable.pack_depthwise),
        Family("arm_dsp", arm_dsp.pack_gemm, arm_dsp.pack_depthwise),
    )
}
