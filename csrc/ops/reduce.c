/* Folds along one axis. The second source of a map is the value to start from. */
#include "map.h"

/* A mean with a rescale divides the multiplier, keeping as many of its bits as it can. */
static mote_scale divided(mote_scale scale, uint32_t count) {
    int32_t shift = mote_within(scale.shift, -31, 30);
    int32_t extra = mote_min(31 - __builtin_clz(count), 31 + shift);
    return (mote_scale){(int32_t)(((uint64_t)(uint32_t)scale.multiplier << extra) / count),
                        shift - extra};
}

MOTE_MAP_OP(reduce_int) {
    const mote_map *map = line->map;
    const mote_arithmetic *p = line->parameters;
    const bool is_mean = map->function == MOTE_FUNCTION_MEAN,
               rescales = p->finish.rounding != MOTE_ROUNDING_NONE;
    const uint32_t function = is_mean ? MOTE_FUNCTION_ADD : map->function;
    const mote_scale scale =
        is_mean && map->length ? divided(p->finish.scale, map->length) : p->finish.scale;
    for (uint32_t i = 0; i < line->count; i++) {
        const uint8_t *x = mote_point(line, 1, i);
        int64_t total = mote_load(mote_point(line, 2, i), map->dtype[2]);
        for (uint32_t k = 0; k < map->length; k++)
            total = mote_combine(function, total,
                                 mote_aligned(mote_load(x + k * map->step, map->dtype[1]), &p->a));
        if (is_mean && !rescales)
            total = mote_combine(MOTE_FUNCTION_DIV, total, map->length);
        mote_store(mote_point(line, 0, i), map->dtype[0], mote_finished(total, scale, &p->finish));
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(reduce_int, "iIi", sizeof(mote_arithmetic))

MOTE_MAP_OP(reduce_f32) {
    const mote_map *map = line->map;
    const bool is_mean = map->function == MOTE_FUNCTION_MEAN;
    for (uint32_t i = 0; i < line->count; i++) {
        const uint8_t *x = mote_point(line, 1, i);
        float total = *(const float *)mote_point(line, 2, i);
        if (is_mean || map->function == MOTE_FUNCTION_ADD)
            total = mote_fold_run_f32(MOTE_FUNCTION_ADD, total, x, map->length, map->step);
        else
            total = mote_fold_run_f32(map->function, total, x, map->length, map->step);
        total = is_mean ? total / (float)map->length : total;
        *(float *)mote_point(line, 0, i) =
            mote_clamped(total, *(const mote_clamp *)line->parameters);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(reduce_f32, "fFf", sizeof(mote_clamp))
