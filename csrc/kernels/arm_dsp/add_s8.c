/* Results are formed as by mote_scale in dsp.h. */
#include "dsp.h"

MOTE_INLINE int8_t result(int32_t twice_sum, int32_t multiplier, int32_t rounding, int32_t shift) {
    int32_t y;
    __asm__("add %0, %3, %1, asr #31\n smmlar %0, %1, %2, %0\n asr %0, %0, %4\n ssat %0, #8, %0"
            : "=&r"(y)
            : "r"(twice_sum), "r"(multiplier), "r"(rounding), "r"(shift));
    return (int8_t)y;
}

void mote_add_s8(int8_t *y, const uint8_t *a, const uint8_t *b, uint32_t count,
                 const mote_add_tables *tables) {
    const int32_t multiplier = tables->scale.multiplier, shift = (~tables->scale.shift & 31) + 1;
    const int32_t rounding = (int32_t)((2 * (uint32_t)tables->range.zero_point + 1) << (shift - 1));
    const int32_t *first = tables->a, *second = tables->b;
    int8_t *const end = y + count;
    if (count % 2)
        *y++ = result(mote_wrapping_add(first[*a++], second[*b++]), multiplier, rounding, shift);
    while (y != end) {
        int32_t u, v, s, t;
        /* All eight loads in a row, so that they pipeline. */
        __asm__("ldrb %0, [%4], #1\n ldrb %1, [%5], #1\n ldrb %2, [%4], #1\n ldrb %3, [%5], #1\n"
                "ldr %0, [%6, %0, lsl #2]\n ldr %1, [%7, %1, lsl #2]\n"
                "ldr %2, [%6, %2, lsl #2]\n ldr %3, [%7, %3, lsl #2]"
                : "=&r"(u), "=&r"(v), "=&r"(s), "=&r"(t), "+r"(a), "+r"(b)
                : "r"(first), "r"(second)
                : "memory");
        *y++ = result(mote_wrapping_add(u, v), multiplier, rounding, shift);
        *y++ = result(mote_wrapping_add(s, t), multiplier, rounding, shift);
    }
    if (mote_is_narrow(&tables->range))
        mote_narrow_range(end - count, count, &tables->range);
}
