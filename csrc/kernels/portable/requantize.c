#include "block.h"

int32_t mote_requantize(int32_t sum, int32_t multiplier, int32_t right_shift,
                        const mote_range *range) {
    int32_t high;
    if (range->rounds_once) {
        high = mote_multiply_q31(sum, multiplier, 0);
    } else {
        high = mote_multiply_high(sum, multiplier);
        high = mote_wrapping_add(high, high >> 31);
    }
    return mote_within(mote_wrapping_add(mote_shift_half_up(high, right_shift), range->zero_point),
                       range->low, range->high);
}
