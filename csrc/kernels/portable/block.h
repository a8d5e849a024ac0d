/* What four output channels need to turn their sums into int8. */
#ifndef MOTE_PORTABLE_BLOCK_H
#define MOTE_PORTABLE_BLOCK_H

#include "../kernels.h"

/* Stops the compiler from regrouping an unrolled sum into more live values than there are
 * registers. */
#define MOTE_KEEP_IN_ORDER(a, b, c, d) __asm__("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d))

typedef struct {
    uint32_t bias[4];
    int32_t multiplier[4];
    uint8_t right_shift[4];
} mote_portable_block;

MOTE_INLINE int8_t mote_requantize(int32_t sum, int32_t multiplier, int32_t right_shift,
                                   const mote_range *range) {
    /* Under a ReLU half of all sums end here, which saves a small core the long multiply. */
    if (sum <= 0 && range->zero_point <= range->low)
        return (int8_t)range->low;
    int32_t scaled = mote_shift_rounding(mote_multiply_high(sum, multiplier), right_shift);
    return (int8_t)mote_within(mote_wrapping_add(scaled, range->zero_point), range->low,
                               range->high);
}

static inline void mote_finish_block(int8_t *y, const uint32_t sums[4], uint32_t count,
                                     const mote_portable_block *block, const mote_range *range) {
    for (uint32_t c = 0; c < count; c++)
        y[c] = mote_requantize((int32_t)(sums[c] + block->bias[c]), block->multiplier[c],
                               block->right_shift[c], range);
}

#endif
