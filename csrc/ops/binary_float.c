/* Functions of two floats. */
#include <math.h>

#include "map.h"

static float floor_mod(float a, float b) {
    float rest = fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define BINARY(name, expression)                                                   \
    MOTE_BINARY_OP(name, float, float,                                             \
                   const mote_clamp clamp = *(const mote_clamp *)line->parameters, \
                   mote_clamped(expression, clamp))

BINARY(add_f32, a + b)
BINARY(sub_f32, a - b)
BINARY(mul_f32, (a * b))
BINARY(div_f32, a / b)
BINARY(rem_f32, fmodf(a, b))
BINARY(floor_div_f32, floorf(a / b))
BINARY(floor_mod_f32, floor_mod(a, b))
BINARY(pow_f32, powf(a, b))
BINARY(min_f32, mote_min_f32(a, b))
BINARY(max_f32, mote_max_f32(a, b))
BINARY(squared_difference_f32, (a - b) * (a - b))
MOTE_MAP_CHECK(binary_f32, "fff", sizeof(mote_clamp))

static uint32_t outcome(float a, float b) {
    return a < b    ? MOTE_FUNCTION_LESS
           : a > b  ? MOTE_FUNCTION_GREATER
           : a == b ? MOTE_FUNCTION_EQUAL
                    : MOTE_FUNCTION_UNORDERED;
}

MOTE_BINARY_OP(compare_f32, uint8_t, float, const uint32_t wanted = line->map->function,
               (outcome(a, b) & wanted) != 0)
MOTE_MAP_CHECK(compare_f32, "iff", 0)

MOTE_MAP_OP(mul_c64) {
    for (uint32_t i = 0; i < line->count; i++) {
        const mote_complex *a = mote_point(line, 1, i), *b = mote_point(line, 2, i);
        *(mote_complex *)mote_point(line, 0, i) = mote_complex_product(*a, *b);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(mul_c64, "ccc", 0)
