/* Functions of one integer. */
#include "map.h"

/* The table is ordered by the operand's byte, whether that is signed or not. */
MOTE_MAP_OP(lookup) {
    const uint8_t *table = line->parameters, *x = line->at[1];
    const int32_t y_step = line->stride[0], x_step = line->stride[1];
    const uint32_t size = line->map->length;
    uint8_t *y = line->at[0];
    if (size == 1 && y_step == 1 && x_step == 1)
        mote_lookup_bytes(y, x, table, line->count);
    else
        for (uint32_t n = line->count; n; n--, y += y_step, x += x_step)
            mote_copy_rows(y, 0, table + *x * size, 0, 1, size);
    return MOTE_RUNNING;
}

bool mote_check_lookup(const mote_header *image, const void *record) {
    const mote_map *map = record;
    return map->head.bytes >= sizeof *map &&
           mote_map_fits(image, map, "xi", mote_times(256, map->length));
}

MOTE_UNARY_OP(lookup_s16, int16_t, int16_t, const int16_t *table = line->parameters,
              mote_interpolate(table, a))
MOTE_MAP_CHECK(lookup_s16, "hh", 513 * sizeof(int16_t))

MOTE_LINE_OP(sigmoid_s16, mote_sigmoid_s16_line)
MOTE_LINE_OP(tanh_s16, mote_tanh_s16_line)

static int32_t any_curve(const mote_line *line, int32_t a) {
    const mote_curve *curve = line->parameters;
    int32_t x = mote_saturate(mote_rescale(a, curve->scale, curve->rounding));
    return line->map->function ? mote_tanh_q15(curve->sigmoid, x)
                               : mote_sigmoid_q15(curve->sigmoid, x);
}

MOTE_UNARY_OP(curve_s16, int16_t, int16_t, , any_curve(line, a))
MOTE_MAP_CHECK(curve_s16, "hh", sizeof(mote_curve))

static int64_t apply(uint32_t function, int64_t x) {
    int64_t negated = (int64_t)(0 - (uint64_t)x);
    switch (function) {
    case MOTE_FUNCTION_ABS: return x < 0 ? negated : x;
    case MOTE_FUNCTION_NEG: return negated;
    case MOTE_FUNCTION_SIGN: return (x > 0) - (x < 0);
    case MOTE_FUNCTION_NOT: return ~x;
    default: return x;
    }
}

MOTE_MAP_OP(unary_int) {
    const mote_map *map = line->map;
    const mote_arithmetic *p = line->parameters;
    for (uint32_t i = 0; i < line->count; i++) {
        int64_t x = mote_aligned(mote_load(mote_point(line, 1, i), map->dtype[1]), &p->a);
        int64_t y = mote_finished(apply(map->function, x), p->finish.scale, &p->finish);
        mote_store(mote_point(line, 0, i), map->dtype[0], y);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(unary_int, "ii", sizeof(mote_arithmetic))
