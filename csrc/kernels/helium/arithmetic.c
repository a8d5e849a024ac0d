#include "lanes.h"

/* VRSHL rounds half up, so negative values are first lowered by one, unless nothing is shifted. */
MOTE_INLINE int32x4_t rescaled(int32x4_t x, mote_scale scale) {
    int32x4_t high = vqrdmulhq_n_s32(x, scale.multiplier);
    return scale.shift ? vrshlq_n_s32(vaddq_s32(high, vshrq_n_s32(high, 31)), scale.shift) : high;
}

MOTE_INLINE int32x4_t centred(int32x4_t x, const mote_align *align) {
    return vsubq_n_s32(x, align->zero_point);
}

MOTE_INLINE int32x4_t aligned(int32x4_t x, const mote_align *align) {
    return rescaled(vshlq_r_s32(centred(x, align), align->left_shift), align->scale);
}

MOTE_INLINE int32x4_t finished(int32x4_t x, const mote_finish *finish) {
    return vaddq_n_s32(rescaled(x, finish->scale), finish->zero_point);
}

MOTE_INLINE int32x4_t squared(int32x4_t x) {
    return vmulq_s32(x, x);
}

#define LINE(name, Y, A, expression)                                                      \
    mote_status name(const mote_line *line) {                                             \
        const mote_arithmetic *p = line->parameters;                                      \
        const int32x4_t low = vdupq_n_s32((int32_t)p->finish.low),                        \
                        high = vdupq_n_s32((int32_t)p->finish.high);                      \
        mote_lanes y = mote_lanes_of(line, 0), left = mote_lanes_of(line, 1),             \
                   right = mote_lanes_of(line, 2);                                        \
        for (int32_t n = (int32_t)line->count; n > 0; n -= 4) {                           \
            const mve_pred16_t active = vctp32q((uint32_t)n);                             \
            const int32x4_t a = mote_take(&left, sizeof(A), active),                      \
                            b = mote_take(&right, sizeof(A), active);                     \
            mote_put(&y, sizeof(Y), vminq_s32(vmaxq_s32(expression, low), high), active); \
        }                                                                                 \
        return MOTE_RUNNING;                                                              \
    }

#define SIGN (line->map->function == MOTE_FUNCTION_SUB ? -1 : 1)
#define SUM finished(vmlaq_n_s32(aligned(a, &p->a), aligned(b, &p->b), SIGN), &p->finish)

LINE(mote_add_s8_line, int8_t, int8_t, SUM)
LINE(mote_add_s16_line, int16_t, int16_t, SUM)
LINE(mote_squared_difference_s8_line, int8_t, int8_t,
     finished(squared(vsubq_s32(aligned(a, &p->a), aligned(b, &p->b))), &p->finish))
LINE(mote_mul_s8_line, int8_t, int8_t,
     finished(vmulq_s32(centred(a, &p->a), centred(b, &p->b)), &p->finish))
LINE(mote_mul_s16_line, int16_t, int16_t, finished(vmulq_s32(a, b), &p->finish))
LINE(mote_mul_s16_s8_line, int8_t, int16_t, finished(vmulq_s32(a, b), &p->finish))
LINE(mote_sum_s16_line, int16_t, int16_t, vaddq_s32(a, b))
