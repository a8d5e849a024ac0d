/* Integers of up to 32 bits with no rescale or clamp, which need none of the general arithmetic. */
#include "map.h"

MOTE_INLINE int32_t combine(uint32_t function, int32_t a, int32_t b) {
    switch (function) {
    case MOTE_FUNCTION_SUB: return (int32_t)((uint32_t)a - (uint32_t)b);
    case MOTE_FUNCTION_MUL: return (int32_t)((uint32_t)a * (uint32_t)b);
    case MOTE_FUNCTION_MIN: return mote_min(a, b);
    case MOTE_FUNCTION_MAX: return mote_max(a, b);
    default: return b == -1 ? (int32_t)(0 - (uint32_t)a) : b ? a / b : 0;
    }
}

MOTE_BINARY_OP(binary_s32, int32_t, int32_t, const uint32_t function = line->map->function,
               combine(function, a, b))
MOTE_MAP_CHECK(binary_s32, "www", 0)

MOTE_MAP_OP(cast_int) {
    const uint32_t to = line->map->dtype[0], from = line->map->dtype[1];
    const int32_t y_step = line->stride[0], x_step = line->stride[1];
    uint8_t *y = line->at[0], *x = line->at[1];
    for (uint32_t n = line->count; n; n--, y += y_step, x += x_step) {
        const int32_t value = from == MOTE_INT32   ? *(const int32_t *)x
                              : from == MOTE_INT16 ? *(const int16_t *)x
                              : from == MOTE_INT8  ? (int8_t)*x
                                                   : *x;
        if (to == MOTE_INT32)
            *(int32_t *)y = value;
        else if (to == MOTE_INT16)
            *(int16_t *)y = (int16_t)value;
        else
            *y = (uint8_t)value;
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(cast_int, "ii", 0)
