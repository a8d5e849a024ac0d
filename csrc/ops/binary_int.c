/* Functions of two integers. */
#include "map.h"

MOTE_MAP_OP(binary_int) {
    const mote_map *map = line->map;
    const mote_arithmetic *p = line->parameters;
    for (uint32_t i = 0; i < line->count; i++) {
        int64_t a = mote_aligned(mote_load(mote_point(line, 1, i), map->dtype[1]), &p->a);
        int64_t b = mote_aligned(mote_load(mote_point(line, 2, i), map->dtype[2]), &p->b);
        int64_t y = mote_finished(mote_combine(map->function, a, b), p->finish.scale, &p->finish);
        mote_store(mote_point(line, 0, i), map->dtype[0], y);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(binary_int, "iii", sizeof(mote_arithmetic))

MOTE_MAP_OP(add_tables_s8) {
    mote_add_s8((int8_t *)line->at[0], line->at[1], line->at[2], line->count, line->parameters);
    return MOTE_RUNNING;
}

bool mote_check_add_tables_s8(const mote_header *image, const void *record) {
    const mote_map *map = record;
    if (!mote_map_fits(image, map, "bbb", sizeof(mote_add_tables)))
        return false;
    const int32_t *stride = map->axes[map->rank - 1].stride;
    return stride[0] == 1 && stride[1] == 1 && stride[2] == 1;
}

MOTE_BINARY_OP(add_s32, int32_t, int32_t, , mote_wrapping_add(a, b))
MOTE_MAP_CHECK(add_s32, "www", 0)

MOTE_BINARY_OP(compare_s32, uint8_t, int32_t, const uint32_t wanted = line->map->function,
               (mote_outcome(a, b) & wanted) != 0)
MOTE_MAP_CHECK(compare_s32, "iww", 0)

/* The linker picks the loops below when every rescale rounds twice and shifts right, and nothing
 * exceeds 32 bits. */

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

#define SETUP                                    \
    const mote_arithmetic *p = line->parameters; \
    const finish32 f = narrowed(&p->finish)

#define ADD(name, type)                                                           \
    MOTE_BINARY_OP(name, type, type, SETUP;                                       \
                   const uint32_t sign =                                          \
                       line->map->function == MOTE_FUNCTION_SUB ? UINT32_MAX : 1, \
                   finished(aligned(a, &p->a) + sign * aligned(b, &p->b), f))

ADD(add_s8, int8_t)
ADD(add_s16, int16_t)
MOTE_BINARY_OP(mul_s8, int8_t, int8_t, SETUP,
               finished(centred(a, p->a.zero_point) * centred(b, p->b.zero_point), f))

/* These have no zero points on their operands, and the sum only clamps. */
MOTE_BINARY_OP(mul_s16, int16_t, int16_t, SETUP, finished((uint32_t)(a *b), f))
MOTE_BINARY_OP(mul_s16_s8, int8_t, int16_t, SETUP, finished((uint32_t)(a *b), f))
MOTE_BINARY_OP(sum_s16, int16_t, int16_t, SETUP, mote_within(a + b, f.low, f.high))

MOTE_MAP_CHECK(binary_s8, "bbb", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16, "hhh", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16_s8, "bhh", sizeof(mote_arithmetic))
