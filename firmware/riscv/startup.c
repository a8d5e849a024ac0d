/* Reset and traps on a RISC-V core in machine mode. */
#include "board.h"

/* clang-format off */
__asm__(
".pushsection .start, \"ax\"\n"
".option push\n"
".option arch, +zicsr\n"
".option norvc\n"
".global board_reset, board_restart, board_semihost\n"
"board_reset:\n"
"board_restart:\n"
"    la    sp, board_stack_top\n"
"    la    t0, trap\n"
"    csrw  mtvec, t0\n"
"    j     board_start\n"
"trap:\n"
"    csrr  a0, mepc\n"
"    j     runner_fault\n"
/* The debugger knows a semihosting call by the two instructions around the break. */
".balign 16\n"
"board_semihost:\n"
"    slli  zero, zero, 0x1f\n"
"    ebreak\n"
"    srai  zero, zero, 7\n"
"    ret\n"
".option pop\n"
".popsection\n");
/* clang-format on */
