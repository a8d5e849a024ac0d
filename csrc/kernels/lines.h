/* Lines, the innermost loops of maps, and those of them that a kernel family may replace. */
#ifndef MOTE_LINES_H
#define MOTE_LINES_H

#include "family.h"
#include "numbers.h"

/* `count` points, with operand i at at[i] + point * stride[i]. */
typedef struct {
    uint8_t *at[MOTE_OPERANDS];
    const int32_t *stride;
    uint32_t count;
    const mote_map *map;
    const void *parameters;
} mote_line;

typedef mote_status mote_line_function(const mote_line *line);

/* Where there are vectors, a dense line gets a loop of its own, which the compiler vectorises. */
#ifdef MOTE_VECTORIZES
#define MOTE_DENSE_LINE(Y, is_dense, operands, expression)        \
    if (y_step == sizeof(Y) && (is_dense)) {                      \
        for (size_t i = 0, count = line->count; i < count; i++) { \
            operands;                                             \
            ((Y *)y)[i] = (Y)(expression);                        \
        }                                                         \
        return MOTE_RUNNING;                                      \
    }
#else
#define MOTE_DENSE_LINE(Y, is_dense, operands, expression)
#endif

/* Function bodies for y = expression, of `a` (and `b`) and whatever `setup` declares. Locals keep
 * the loop in registers: a store through a byte pointer could change anything in memory. */
#define MOTE_UNARY_LINE(Y, A, setup, expression)                                         \
    {                                                                                    \
        uint8_t *y = line->at[0], *x = line->at[1];                                      \
        const int32_t y_step = line->stride[0], step = line->stride[1];                  \
        setup;                                                                           \
        MOTE_DENSE_LINE(Y, step == sizeof(A), const A a = ((const A *)x)[i], expression) \
        for (uint32_t n = line->count; n; n--, y += y_step, x += step) {                 \
            const A a = *(const A *)x;                                                   \
            *(Y *)y = (Y)(expression);                                                   \
        }                                                                                \
        return MOTE_RUNNING;                                                             \
    }

#define MOTE_BINARY_LINE(Y, A, setup, expression)                                              \
    {                                                                                          \
        uint8_t *y = line->at[0], *left = line->at[1], *right = line->at[2];                   \
        const int32_t y_step = line->stride[0], a_step = line->stride[1],                      \
                      b_step = line->stride[2];                                                \
        setup;                                                                                 \
        MOTE_DENSE_LINE(Y, a_step == sizeof(A) && b_step == sizeof(A),                         \
                        const A a = ((const A *)left)[i];                                      \
                        const A b = ((const A *)right)[i], expression)                         \
        MOTE_DENSE_LINE(Y, a_step == sizeof(A) && !b_step, const A a = ((const A *)left)[i];   \
                        const A b = *(const A *)right, expression)                             \
        for (uint32_t n = line->count; n; n--, y += y_step, left += a_step, right += b_step) { \
            const A a = *(const A *)left, b = *(const A *)right;                               \
            *(Y *)y = (Y)(expression);                                                         \
        }                                                                                      \
        return MOTE_RUNNING;                                                                   \
    }

/* ---- arithmetic.c. Parameters: mote_arithmetic ----
 *
 * The linker has proved that every rescale rounds twice, has a multiplier of at least 1/2 and does
 * not shift left, that the finish
 * shifts right, and that nothing exceeds 32 bits. The additions subtract if the map says so. */
mote_line_function mote_add_s8_line, mote_add_s16_line, mote_squared_difference_s8_line;

/* Their operands have only zero points, and for int16 not even those. The sum only clamps. */
mote_line_function mote_mul_s8_line, mote_mul_s16_line, mote_mul_s16_s8_line, mote_sum_s16_line;

/* ---- curves.c. Parameters: a mote_curve whose scale is a 16-bit factor and a right shift ---- */

mote_line_function mote_sigmoid_s16_line, mote_tanh_s16_line;

/* The sigmoid of |x|, where the table's entries are 2^bits apart. */
MOTE_INLINE int32_t mote_upper_half(const uint16_t *table, int32_t x, int bits, int32_t ceiling) {
    uint32_t size = x < 0 ? -(uint32_t)x : (uint32_t)x;
    if (size >> bits >= 255)
        return ceiling;
    const uint16_t *at = table + (size >> bits);
    return (at[0] << bits) + (int32_t)(size & ((1u << bits) - 1)) * (at[1] - at[0]);
}

MOTE_INLINE int32_t mote_sigmoid_q15(const uint16_t *table, int32_t x) {
    int32_t y = mote_upper_half(table, x, 9, 0x7FFF << 10);
    return (x >= 0 ? y + 512 : (1 << 25) - y + 511) >> 10;
}

MOTE_INLINE int32_t mote_tanh_q15(const uint16_t *table, int32_t x) {
    int32_t y = mote_upper_half(table, x, 8, 0xFFFF << 8) - (1 << 23);
    return (x >= 0 ? y + 128 : 127 - y) >> 8;
}

#endif
