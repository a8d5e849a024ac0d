#include "block.h"

void mote_add_s8(int8_t *y, const uint8_t *a, const uint8_t *b, uint32_t count,
                 const mote_add_tables *tables) {
    const mote_range range = tables->range;
    const int32_t multiplier = tables->scale.multiplier,
                  right_shift = ~tables->scale.shift % 32 + 1;
    for (uint32_t i = 0; i < count; i++) {
        int32_t sum = mote_wrapping_add(tables->a[a[i]], tables->b[b[i]]) >> 1;
        y[i] = (int8_t)mote_requantize(sum, multiplier, right_shift, &range);
    }
}
