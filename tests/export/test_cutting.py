"""Cutting the core down, against what a compiler makes of the same sources."""

import re
from collections import defaultdict

import pytest

from motevm import abi
from motevm.device import find_device, firmware
from motevm.device.export.core import core_of
from motevm.device.export.csource import pieces_of
from motevm.device.tools import cross_tool, run_tool
from support import TARGETS

SOURCE = """\
#define PAIR(name, ...) \\
    int op_##name(void) { return __VA_ARGS__; } \\
    static int check_##name(void)

typedef struct __attribute__((packed)) { int x; } kind;
int declared(void);
static const int table[] = {1, 2}; /* } */

/* Goes with the piece below. */
PAIR(a, table[0], helper("}")) {
    return 0;
}
__attribute__((noinline)) int helper(const char *text) {
#ifdef FAST
    return fast(text);
#else
    return slow(text);
#endif
}
__asm__(".global " "routine\\n" "bl helper");
"""


def test_a_file_falls_into_its_definitions():
    pieces = pieces_of(SOURCE, {})
    assert "".join(piece.text for piece in pieces) == SOURCE
    table, pair, helper, routine = (piece for piece in pieces if piece.shares or piece.hides)
    assert (table.hides, pair.shares, pair.hides) == ({"table"}, {"op_a"}, {"check_a"})
    assert pair.text.startswith("\n/* Goes with")
    assert {"table", "helper"} < pair.uses
    assert (helper.shares, routine.shares) == ({"helper"}, {"routine"})
    assert {"fast", "slow"} < helper.uses
    assert "helper" in routine.uses


def references(device):
    """For each function and table of the built core, the others that its code names."""
    library = firmware.common_product(device, "libmote.a")
    found, owner = defaultdict(set), None
    for line in run_tool([cross_tool(device, "objdump"), "-r", library]).splitlines():
        if line.startswith("RELOCATION"):
            owner = re.search(r"\[\.(?:text|rodata)\.(mote_\w+)\]", line)
        elif owner and (target := re.search(r" (mote_\w+)$", line)):
            found[owner[1]].add(target[1])
    return found


@pytest.mark.parametrize("target", [t for t in TARGETS if find_device(t)])
def test_each_instruction_keeps_all_that_its_compiled_code_calls(target):
    device = find_device(target)
    calls, core = references(device), core_of(device.target.family)
    assert "mote_gemv_s8" in calls["mote_op_matvec_s8"]
    instructions = {name for op in abi.opcodes().values() for name in (op.handler, op.check)}
    for root in instructions | calls.keys():
        pieces = set().union(*core.reached([root]).values())
        kept = set().union(*(piece.shares | piece.hides for piece in pieces))
        assert root in kept or root not in instructions
        assert set().union(*(calls.get(name, ()) for name in kept)) <= kept


def test_a_kernel_keeps_what_only_its_header_calls_and_no_other_kernel():
    reached = core_of("neon").reached(["mote_gemm_f32"])
    kept = "".join(piece.text for pieces in reached.values() for piece in pieces)
    assert re.search(r"void tile\([^;]*\{", kept)
    assert "mote_gemm_f32_w8" not in kept
    assert not [path for path in reached if re.search("s8|depthwise", path.name)]
