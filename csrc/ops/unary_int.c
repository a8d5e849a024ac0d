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

/* The sigmoid of |x|, where the table's entries are 2^bits apart. */
MOTE_INLINE int32_t upper_half(const uint16_t *table, int32_t x, int bits, int32_t ceiling) {
    uint32_t size = x < 0 ? -(uint32_t)x : (uint32_t)x;
    if (size >> bits >= 255)
        return ceiling;
    const uint16_t *at = table + (size >> bits);
    return (at[0] << bits) + (int32_t)(size & ((1u << bits) - 1)) * (at[1] - at[0]);
}

MOTE_INLINE int32_t sigmoid(const uint16_t *table, int32_t x) {
    int32_t y = upper_half(table, x, 9, 0x7FFF << 10);
    return (x >= 0 ? y + 512 : (1 << 25) - y + 511) >> 10;
}

MOTE_INLINE int32_t hyperbolic_tangent(const uint16_t *table, int32_t x) {
    int32_t y = upper_half(table, x, 8, 0xFFFF << 8) - (1 << 23);
    return (x >= 0 ? y + 128 : 127 - y) >> 8;
}

/* The linker has reduced the rescale to a 16-bit factor and a rounding right shift. */
#define CURVE_SETUP                                                                          \
    const mote_curve *curve = line->parameters;                                              \
    const int32_t factor = (int16_t)curve->scale.multiplier, bits = curve->scale.shift & 31; \
    const int32_t half = (int32_t)(1u << bits >> 1)
#define CURVE_INPUT (mote_wrapping_add(a * factor, half) >> bits)

MOTE_UNARY_OP(sigmoid_s16, int16_t, int16_t, CURVE_SETUP, sigmoid(curve->sigmoid, CURVE_INPUT))
MOTE_UNARY_OP(tanh_s16, int16_t, int16_t, CURVE_SETUP,
              hyperbolic_tangent(curve->sigmoid, CURVE_INPUT))

static int32_t any_curve(const mote_line *line, int32_t a) {
    const mote_curve *curve = line->parameters;
    int32_t x = mote_saturate(mote_rescale(a, curve->scale, curve->rounding));
    return line->map->function ? hyperbolic_tangent(curve->sigmoid, x) : sigmoid(curve->sigmoid, x);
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
