"""Cycle estimates from Arm's instruction timing tables, for memory with no wait states."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Assembly:
    mnemonic: str
    operands: str
    size: int

    @property
    def words_in_list(self) -> int:
        """How many words a load or store of several registers moves; 0 for other instructions."""
        if not self.mnemonic.removeprefix("v").startswith(("ldm", "stm", "push", "pop")):
            return 0
        names = self.operands.partition("{")[2]
        ranges = re.findall(r"([rsd])(\d+)-[rsd](\d+)", names)
        others = sum((int(last) - int(first)) * (1 + (bank == "d")) for bank, first, last in ranges)
        return sum(1 + name.strip().startswith("d") for name in names.split(",")) + others

    @property
    def loads_one(self) -> bool:
        return self.mnemonic.startswith(("ldr", "vldr")) and not self.mnemonic.startswith("ldrd")


@dataclass(frozen=True)
class TimingModel:
    refill: int  # the cycles that a taken branch adds
    cost: Callable[[Assembly, Assembly | None], int]

    def straight_run(self, code: Sequence[Assembly]) -> int:
        return sum(map(self.cost, code, [None, *code]))


_M4_FIXED = {
    ("ldrd", "strd"): 3,
    ("sdiv", "udiv"): 7,
    ("vdiv", "vsqrt"): 14,
    ("vfma", "vfms", "vfnm", "vmla", "vmls", "vnml"): 3,
}


def _cortex_m4(now: Assembly, previous: Assembly | None) -> int:
    for prefixes, cycles in _M4_FIXED.items():
        if now.mnemonic.startswith(prefixes):
            return cycles
    if not now.mnemonic.startswith(("ldr", "str", "vldr", "vstr")):
        return 1 + now.words_in_list
    address = re.findall(r"\w+", now.operands.partition("[")[2])
    # An access overlaps the load before it, unless it needs that value for its address.
    if previous and previous.loads_one and previous.operands.partition(",")[0] not in address:
        return 1
    has_index = re.search(r"\[\w+, [a-z]", now.operands)
    return 1 if now.mnemonic.startswith("str") and not has_index else 2


def _cortex_m0plus(now: Assembly, _: Assembly | None) -> int:
    return 1 + (now.words_in_list or now.mnemonic == "bl" or now.mnemonic[:3] in ("ldr", "str"))


TIMING_MODELS = {
    "cortex-m4": TimingModel(2, _cortex_m4),
    "cortex-m0plus": TimingModel(1, _cortex_m0plus),
}
