/* The DSP instructions that C cannot spell, and what the kernels of this family share. */
#ifndef MOTE_DSP_H
#define MOTE_DSP_H

#include <arm_acle.h>

#include "../kernels.h"

/* These cores load and store single words at any address. */
typedef uint32_t __attribute__((aligned(1), may_alias)) mote_word;

/* Opens and closes a function in assembly, in a section that the linker can drop. */
#define MOTE_ASM_BEGIN(name)                          \
    ".pushsection .text." #name ",\"ax\",%progbits\n" \
    ".syntax unified\n.thumb\n.balign 4\n"            \
    ".global " #name "\n.type " #name ",%function\n" #name ":\n"
#define MOTE_ASM_END(name) ".size " #name ",.-" #name "\n.popsection\n"

/* Of each pair of bytes, `if_at_least` where a >= b and `otherwise` elsewhere. */
MOTE_INLINE uint32_t mote_select_bytes(uint32_t a, uint32_t b, uint32_t if_at_least,
                                       uint32_t otherwise) {
    uint32_t chosen;
    __asm__("ssub8 %0, %1, %2\n sel %0, %3, %4"
            : "=&r"(chosen)
            : "r"(a), "r"(b), "r"(if_at_least), "r"(otherwise)
            : "cc");
    return chosen;
}

MOTE_INLINE uint32_t mote_four_times(int32_t byte) {
    return (uint8_t)byte * 0x01010101u;
}

/* The kernels saturate to int8. A narrower range, which is rare, takes this second pass. */
void mote_narrow_range(int8_t *y, uint32_t count, const mote_range *range);

MOTE_INLINE int mote_is_narrow(const mote_range *range) {
    return range->low != INT8_MIN || range->high != INT8_MAX;
}

/* How the assembly rounds. Rounding twice treats negative sums apart, which costs an instruction
 * and shows only if the range reaches below the zero point. */
enum { MOTE_POSITIVE, MOTE_SIGNED, MOTE_ONCE };

MOTE_INLINE uint32_t mote_rounding_mode(const mote_range *range) {
    return range->rounds_once               ? MOTE_ONCE
           : range->low < range->zero_point ? MOTE_SIGNED
                                            : MOTE_POSITIVE;
}

/* clang-format off */
__asm__(
".equ POSITIVE, 0; .equ SIGNED, 1; .equ ONCE, 2\n"

/* Turns twice a sum into a result. `rounding` holds half a step and the zero point. */
".macro mote_scale sum, multiplier, rounding, shift, mode, spare, bits=8\n"
"  .if \\mode == SIGNED\n"
"    add   \\spare, \\rounding, \\sum, asr #31\n"
"    smmlar \\sum, \\sum, \\multiplier, \\spare\n"
"  .elseif \\mode == POSITIVE\n"
"    smmlar \\sum, \\sum, \\multiplier, \\rounding\n"
"  .else\n"
"    smmla \\sum, \\sum, \\multiplier, \\rounding\n"
"  .endif\n"
"    asr   \\sum, \\sum, \\shift\n"
"    ssat  \\sum, #\\bits, \\sum\n"
".endm\n");
/* clang-format on */

#endif
