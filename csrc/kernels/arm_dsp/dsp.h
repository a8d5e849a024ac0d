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

/* Bytes 0 and 2, or 1 and 3, as two int16. */
MOTE_INLINE int32_t mote_even_bytes(uint32_t word) {
    return __sxtb16((int32_t)word);
}

MOTE_INLINE int32_t mote_odd_bytes(uint32_t word) {
    int32_t pair;
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(word));
    return pair;
}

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

/* Negative sums round differently, which shows only if the range reaches below the zero point. */
MOTE_INLINE int mote_shows_negatives(const mote_range *range) {
    return range->low < range->zero_point;
}

#endif
