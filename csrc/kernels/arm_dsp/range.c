#include "dsp.h"

void mote_narrow_range(int8_t *y, uint32_t count, const mote_range *range) {
    const uint32_t low = mote_four_times(range->low), high = mote_four_times(range->high);
    for (; count >= 4; count -= 4, y += 4) {
        uint32_t four = *(mote_word *)y;
        four = mote_select_bytes(four, low, four, low);
        *(mote_word *)y = mote_select_bytes(four, high, high, four);
    }
    for (; count; count--, y++)
        *y = (int8_t)mote_within(*y, range->low, range->high);
}
