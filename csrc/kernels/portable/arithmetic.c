/* One loop, which the compiler specialises for each function and pair of types. */
#include "../lines.h"

typedef enum { ADD, SQUARED_DIFFERENCE, MUL, SUM } function;

/* A mote_scale as the loop wants it. */
typedef struct {
    int32_t doubled, right_shift;
} factor;

MOTE_INLINE factor factor_of(mote_scale scale) {
    return (factor){(int32_t)(2 * (uint32_t)scale.multiplier),
                    (int32_t)(-(uint32_t)scale.shift % 32)};
}

MOTE_INLINE uint32_t centred(int32_t x, int32_t zero_point) {
    return (uint32_t)x - (uint32_t)zero_point;
}

MOTE_INLINE uint32_t aligned(int32_t x, const mote_align *align, factor f) {
    uint32_t shifted = centred(x, align->zero_point) << (align->left_shift & 31);
    int32_t high = mote_multiply_doubled((int32_t)shifted, f.doubled);
    return (uint32_t)(f.right_shift ? mote_shift_rounding(high, f.right_shift) : high);
}

MOTE_INLINE int32_t load(const uint8_t *at, int size) {
    return size == 1 ? *(const int8_t *)at : *(const int16_t *)at;
}

MOTE_INLINE void loop(const mote_line *line, function kind, int x_size, int y_size, int32_t low,
                      int32_t high) {
    const mote_arithmetic *p = line->parameters;
    const factor a_factor = factor_of(p->a.scale), b_factor = factor_of(p->b.scale),
                 f = factor_of(p->finish.scale);
    const int32_t zero_point = p->finish.zero_point;
    const int32_t y_step = line->stride[0], a_step = line->stride[1], b_step = line->stride[2];
    const uint32_t sign = kind == ADD && line->map->function != MOTE_FUNCTION_SUB ? 1 : UINT32_MAX;
    uint8_t *y = line->at[0], *left = line->at[1], *right = line->at[2];
    for (uint32_t n = line->count; n; n--, y += y_step, left += a_step, right += b_step) {
        const int32_t a = load(left, x_size), b = load(right, x_size);
        uint32_t exact = (uint32_t)(kind == SUM ? a + b : a * b);
        if (kind == ADD || kind == SQUARED_DIFFERENCE)
            exact = aligned(a, &p->a, a_factor) + sign * aligned(b, &p->b, b_factor);
        else if (kind == MUL && x_size == 1)
            exact = centred(a, p->a.zero_point) * centred(b, p->b.zero_point);
        int32_t result = (int32_t)(kind == SQUARED_DIFFERENCE ? exact * exact : exact);
        if (kind != SUM)
            result = mote_wrapping_add(
                mote_shift_rounding(mote_multiply_doubled(result, f.doubled), f.right_shift),
                zero_point);
        if (y_size == 1)
            *(int8_t *)y = (int8_t)mote_within(result, low, high);
        else
            *(int16_t *)y = (int16_t)mote_within(result, low, high);
    }
}

/* The usual clamp is the type's own, which is one instruction on many cores. */
MOTE_INLINE mote_status combine(const mote_line *line, function kind, int x_size, int y_size) {
    const mote_finish *finish = &((const mote_arithmetic *)line->parameters)->finish;
    const int32_t low = (int32_t)finish->low, high = (int32_t)finish->high,
                  most = y_size == 1 ? INT8_MAX : INT16_MAX;
    if (low == ~most && high == most)
        loop(line, kind, x_size, y_size, ~most, most);
    else
        loop(line, kind, x_size, y_size, low, high);
    return MOTE_RUNNING;
}

#define LINE(name, kind, X, Y)                            \
    mote_status name(const mote_line *line) {             \
        return combine(line, kind, sizeof(X), sizeof(Y)); \
    }

LINE(mote_add_s8_line, ADD, int8_t, int8_t)
LINE(mote_add_s16_line, ADD, int16_t, int16_t)
LINE(mote_squared_difference_s8_line, SQUARED_DIFFERENCE, int8_t, int8_t)
LINE(mote_mul_s8_line, MUL, int8_t, int8_t)
LINE(mote_mul_s16_line, MUL, int16_t, int16_t)
LINE(mote_mul_s16_s8_line, MUL, int16_t, int8_t)
LINE(mote_sum_s16_line, SUM, int16_t, int16_t)
