#include "dsp.h"

MOTE_INLINE int32_t add_four(int32_t sum, int32_t even, int32_t odd, uint32_t weights) {
    return __smlad(odd, mote_odd_bytes(weights), __smlad(even, mote_even_bytes(weights), sum));
}

void mote_dot_block_s8(int32_t sums[MOTE_BLOCK], const int8_t *x, const int8_t *weights,
                       uint32_t depth) {
    const uint32_t *w = (const uint32_t *)weights;
    int32_t a = sums[0], b = sums[1], c = sums[2], d = sums[3];
    for (const int8_t *end = x + depth; x != end; x += 4, w += MOTE_BLOCK) {
        const uint32_t four = *(const mote_word *)x, wa = w[0], wb = w[1], wc = w[2], wd = w[3];
        const int32_t even = mote_even_bytes(four), odd = mote_odd_bytes(four);
        a = add_four(a, even, odd, wa);
        b = add_four(b, even, odd, wb);
        c = add_four(c, even, odd, wc);
        d = add_four(d, even, odd, wd);
    }
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

void mote_dot_block_s16(int64_t sums[MOTE_BLOCK], const int16_t *x, const int8_t *weights,
                        uint32_t depth) {
    const uint32_t *w = (const uint32_t *)weights;
    while (depth) {
        /* 256 products of 16 by 8 bits fit in 32. */
        const uint32_t count = depth < 256 ? depth : 256;
        int32_t a = 0, b = 0, c = 0, d = 0;
        for (const int16_t *end = x + count; x != end; x += 4, w += MOTE_BLOCK) {
            const uint32_t low = ((const mote_word *)x)[0], high = ((const mote_word *)x)[1];
            int32_t even, odd;
            __asm__("pkhbt %0, %2, %3, lsl #16\n pkhtb %1, %3, %2, asr #16"
                    : "=&r"(even), "=r"(odd)
                    : "r"(low), "r"(high));
            a = add_four(a, even, odd, w[0]);
            b = add_four(b, even, odd, w[1]);
            c = add_four(c, even, odd, w[2]);
            d = add_four(d, even, odd, w[3]);
        }
        sums[0] += a, sums[1] += b, sums[2] += c, sums[3] += d;
        depth -= count;
    }
}

int32_t mote_dot_s8(const int8_t *a, int32_t a_zero, const int8_t *b, int32_t b_zero,
                    uint32_t count) {
    const int32_t a_offset = (int32_t)((uint16_t)-a_zero * 0x10001u),
                  b_offset = (int32_t)((uint16_t)-b_zero * 0x10001u);
    int32_t sum = 0;
    for (; count >= 4; count -= 4, a += 4, b += 4) {
        const uint32_t u = *(const mote_word *)a, v = *(const mote_word *)b;
        sum = __smlad(__sxtab16(a_offset, (int32_t)u), __sxtab16(b_offset, (int32_t)v), sum);
        sum = __smlad(__sxtab16(a_offset, (int32_t)(u >> 8)),
                      __sxtab16(b_offset, (int32_t)(v >> 8)), sum);
    }
    while (count--)
        sum = mote_wrapping_add(sum, (*a++ - a_zero) * (*b++ - b_zero));
    return sum;
}
