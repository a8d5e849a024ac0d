#include "../lines.h"

typedef struct {
    int32_t multiplier, right_shift, zero_point, low, high;
} finish32;

MOTE_INLINE finish32 narrowed(const mote_finish *f) {
    return (finish32){f->scale.multiplier, (~f->scale.shift & 31) + 1, f->zero_point,
                      (int32_t)f->low, (int32_t)f->high};
}

MOTE_INLINE int32_t finished(uint32_t x, finish32 f) {
    int32_t scaled =
        mote_shift_rounding(mote_multiply_high((int32_t)x, f.multiplier), f.right_shift);
    return mote_within(mote_wrapping_add(scaled, f.zero_point), f.low, f.high);
}

MOTE_INLINE uint32_t centred(int32_t x, int32_t zero_point) {
    return (uint32_t)x - (uint32_t)zero_point;
}

MOTE_INLINE uint32_t aligned(int32_t x, const mote_align *align) {
    uint32_t shifted = centred(x, align->zero_point) << (align->left_shift & 31);
    int32_t high = mote_multiply_high((int32_t)shifted, align->scale.multiplier);
    return (uint32_t)(align->scale.shift ? mote_shift_rounding(high, (~align->scale.shift & 31) + 1)
                                         : high);
}

#define LINE(name, ...) mote_status name(const mote_line *line) MOTE_BINARY_LINE(__VA_ARGS__)

#define SETUP                                    \
    const mote_arithmetic *p = line->parameters; \
    const finish32 f = narrowed(&p->finish)

#define SIGN const uint32_t sign = line->map->function == MOTE_FUNCTION_SUB ? UINT32_MAX : 1
#define SUM finished(aligned(a, &p->a) + sign * aligned(b, &p->b), f)

MOTE_INLINE uint32_t squared(uint32_t x) {
    return x * x;
}

LINE(mote_add_s8_line, int8_t, int8_t, SETUP; SIGN, SUM)
LINE(mote_add_s16_line, int16_t, int16_t, SETUP; SIGN, SUM)
LINE(mote_squared_difference_s8_line, int8_t, int8_t, SETUP,
     finished(squared(aligned(a, &p->a) - aligned(b, &p->b)), f))
LINE(mote_mul_s8_line, int8_t, int8_t, SETUP,
     finished(centred(a, p->a.zero_point) * centred(b, p->b.zero_point), f))

LINE(mote_mul_s16_line, int16_t, int16_t, SETUP, finished((uint32_t)(a *b), f))
LINE(mote_mul_s16_s8_line, int8_t, int16_t, SETUP, finished((uint32_t)(a *b), f))
LINE(mote_sum_s16_line, int16_t, int16_t, SETUP, mote_within(a + b, f.low, f.high))
