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

MOTE_LINE_OP(add_s8, mote_add_s8_line)
MOTE_LINE_OP(add_s16, mote_add_s16_line)
MOTE_LINE_OP(squared_difference_s8, mote_squared_difference_s8_line)
MOTE_LINE_OP(mul_s8, mote_mul_s8_line)
MOTE_LINE_OP(mul_s16, mote_mul_s16_line)
MOTE_LINE_OP(mul_s16_s8, mote_mul_s16_s8_line)
MOTE_LINE_OP(sum_s16, mote_sum_s16_line)
MOTE_MAP_CHECK(binary_s8, "bbb", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16, "hhh", sizeof(mote_arithmetic))
MOTE_MAP_CHECK(binary_s16_s8, "bhh", sizeof(mote_arithmetic))
