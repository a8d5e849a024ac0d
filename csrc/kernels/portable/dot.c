#include "../kernels.h"

void mote_dot_block_s8(int32_t sums[MOTE_BLOCK], const int8_t *x, const int8_t *w, uint32_t depth) {
    for (; depth; depth -= 4, x += 4)
        for (int c = 0; c < MOTE_BLOCK; c++, w += 4)
            sums[c] =
                mote_wrapping_add(sums[c], x[0] * w[0] + x[1] * w[1] + x[2] * w[2] + x[3] * w[3]);
}

void mote_dot_block_s16(int64_t sums[MOTE_BLOCK], const int16_t *x, const int8_t *w,
                        uint32_t depth) {
    for (; depth; depth -= 4, x += 4)
        for (int c = 0; c < MOTE_BLOCK; c++, w += 4)
            sums[c] += x[0] * w[0] + x[1] * w[1] + x[2] * w[2] + x[3] * w[3];
}

int32_t mote_dot_s8(const int8_t *a, int32_t a_zero, const int8_t *b, int32_t b_zero,
                    uint32_t count) {
    int32_t sum = 0;
    for (uint32_t k = 0; k < count; k++)
        sum = mote_wrapping_add(sum, (a[k] - a_zero) * (b[k] - b_zero));
    return sum;
}
