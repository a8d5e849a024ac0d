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

/* The linker picks the loops below when every rescale rounds twice and nothing exceeds 32 bits. */

MOTE_INLINE uint32_t centred(int32_t x, int32_t zero_point) {
    return (uint32_t)x - (uint32_t)zero_point;
}

MOTE_INLINE uint32_t aligned(int32_t x, const mote_align *align) {
    uint32_t shifted = centred(x, align->zero_point) << (align->left_shift & 31);
    return (uint32_t)mote_rescale_double((int32_t)shifted, align->scale);
}

#define SETUP                                    \
    const mote_arithmetic *p = line->parameters; \
    const int32_t low = (int32_t)p->finish.low, high = (int32_t)p->finish.high

#define FINISH(x)                                                                     \
    mote_within(mote_wrapping_add(mote_rescale_double((int32_t)(x), p->finish.scale), \
                                  p->finish.zero_point),                              \
                low, high)

#define ADD(name, type)                                                           \
    MOTE_BINARY_OP(name, type, type, SETUP;                                       \
                   const uint32_t sign =                                          \
                       line->map->function == MOTE_FUNCTION_SUB ? UINT32_MAX : 1, \
                   FINISH(aligned(a, &p->a) + sign * aligned(b, &p->b)))

#define MUL(name, Y, A)               \
    MOTE_BINARY_OP(name, Y, A, SETUP, \
                   FINISH(centred(a, p->a.zero_point) * centred(b, p->b.zero_point)))

ADD(add_s8, int8_t)
ADD(add_s16, int16_t)
MUL(mul_s8, int8_t, int8_t)
MUL(mul_s16, int16_t, int16_t)
MUL(mul_s16_s8, int8_t, int16_t)
MOTE_BINARY_OP(sum_s16, int16_t, int16_t, SETUP, mote_within(a + b, low, high))

MOTE_MAP_CHECK(binary_s8, "bbb", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16, "hhh", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16_s8, "bhh", sizeof(mote_arithmetic))
