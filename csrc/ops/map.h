/* Maps: the strided loop nest behind every instruction that is not spatial. */
#ifndef MOTE_MAP_H
#define MOTE_MAP_H

#include "../kernels/kernels.h"
#include "rows.h"

/* The innermost loop: `count` points, with operand i at at[i] + point * stride[i]. */
typedef struct {
    uint8_t *at[MOTE_OPERANDS];
    const int32_t *stride;
    uint32_t count;
    const mote_map *map;
    const void *parameters;
} mote_line;

typedef mote_status mote_line_function(const mote_line *line);

mote_status mote_walk(mote_vm *vm, const mote_map *map, mote_line_function *function);

static inline void *mote_point(const mote_line *line, int operand, uint32_t point) {
    return line->at[operand] + (ptrdiff_t)line->stride[operand] * (ptrdiff_t)point;
}

/* Defines the handler mote_op_NAME, followed by the body of its innermost loop. */
#define MOTE_MAP_OP(name)                                         \
    static mote_line_function name##_line;                        \
    mote_status mote_op_##name(mote_vm *vm, const void *record) { \
        return mote_walk(vm, record, name##_line);                \
    }                                                             \
    static mote_status name##_line(const mote_line *line)

/* A handler for y = expression, of `a` (and `b`) and whatever `setup` declares. Locals keep the
 * loop in registers: a store through a byte pointer could change anything in memory. */
#define MOTE_UNARY_OP(name, Y, A, setup, expression)                     \
    MOTE_MAP_OP(name) {                                                  \
        uint8_t *y = line->at[0], *x = line->at[1];                      \
        const int32_t y_step = line->stride[0], step = line->stride[1];  \
        setup;                                                           \
        for (uint32_t n = line->count; n; n--, y += y_step, x += step) { \
            const A a = *(const A *)x;                                   \
            *(Y *)y = (Y)(expression);                                   \
        }                                                                \
        return MOTE_RUNNING;                                             \
    }

#define MOTE_BINARY_OP(name, Y, A, setup, expression)                                          \
    MOTE_MAP_OP(name) {                                                                        \
        uint8_t *y = line->at[0], *left = line->at[1], *right = line->at[2];                   \
        const int32_t y_step = line->stride[0], a_step = line->stride[1],                      \
                      b_step = line->stride[2];                                                \
        setup;                                                                                 \
        for (uint32_t n = line->count; n; n--, y += y_step, left += a_step, right += b_step) { \
            const A a = *(const A *)left, b = *(const A *)right;                               \
            *(Y *)y = (Y)(expression);                                                         \
        }                                                                                      \
        return MOTE_RUNNING;                                                                   \
    }

/* Checks a map against a signature, with one letter for each operand, the result first:
 *
 *   f float32   b int8   h int16   w int32   c complex64   s float16
 *   i any integer or bool    n any type but string    m a mote_channel
 *   x `length` bytes    z `step` bytes    v `length` times `step` bytes    - the caller checks it
 *
 * A capital stands for a vector of `length` such elements: dense in the result, and `step` bytes
 * apart in a source. */
bool mote_map_fits(const mote_header *image, const mote_map *map, const char *signature,
                   uint64_t parameter_bytes);

/* Whether every point of one operand has `bytes` inside its region. */
bool mote_operand_fits(const mote_header *image, const mote_map *map, int operand, uint64_t bytes,
                       uint32_t alignment);

#define MOTE_MAP_CHECK(name, signature, parameter_bytes)                   \
    bool mote_check_##name(const mote_header *image, const void *record) { \
        return mote_map_fits(image, record, signature, parameter_bytes);   \
    }

#endif
