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

/* Folding in blocks keeps a long sum's rounding error small. */
MOTE_INLINE float fold(uint32_t function, float start, const uint8_t *x, uint32_t length,
                       uint32_t step) {
    float total = start;
    while (length) {
        float block = start;
        for (int n = 256; n && length; n--, length--, x += step)
            block = mote_fold_f32(function, block, *(const float *)x);
        total = mote_fold_f32(function, total, block);
    }
    return total;
}

MOTE_MAP_OP(reduce_f32) {
    const mote_map *map = line->map;
    const bool is_mean = map->function == MOTE_FUNCTION_MEAN;
    for (uint32_t i = 0; i < line->count; i++) {
        const uint8_t *x = mote_point(line, 1, i);
        float total = *(const float *)mote_point(line, 2, i);
        if (is_mean || map->function == MOTE_FUNCTION_ADD)
            total = fold(MOTE_FUNCTION_ADD, total, x, map->length, map->step);
        else
            total = fold(map->function, total, x, map->length, map->step);
        total = is_mean ? total / (float)map->length : total;
        *(float *)mote_point(line, 0, i) =
            mote_clamped(total, *(const mote_clamp *)line->parameters);
    }
    return MOTE_RUNNING;
}
MOTE_MAP_CHECK(reduce_f32, "fFf", sizeof(mote_clamp))

/* Sums each channel over a whole picture. Its schedule counts input rows, so it can end a streamed
 * chain. With no rescale, the result is the rounded average. */
mote_status mote_op_sum_pixels_s8(mote_vm *vm, const void *record) {
    const mote_layer *layer = record;
    const mote_plane *x = &layer->x;
    const mote_arithmetic *p = mote_at(vm, layer->parameters);
    const mote_rows rows = mote_rows_due(vm, layer->schedule, x->height);
    const uint32_t count = x->height * x->width;
    int32_t *sums = mote_at(vm, layer->work);
    for (uint32_t batch = 0; batch < layer->batches && rows.first < rows.end; batch++) {
        if (!rows.first)
            for (uint32_t c = 0; c < layer->inputs; c++)
                sums[c] = (int32_t)(-count * (uint32_t)p->a.zero_point);
        for (uint32_t row = rows.first; row < rows.end; row++)
            mote_sum_s8(sums, (const int8_t *)mote_row(vm, x, batch, row), x->pixel, x->width,
                        layer->inputs);
        if (rows.end < x->height)
            continue;
        int8_t *y = (int8_t *)mote_row(vm, &layer->y, batch, 0);
        for (uint32_t c = 0; c < layer->inputs; c++) {
            int32_t total = p->finish.rounding ? sums[c] : mote_average(sums[c], count);
            y[c] = (int8_t)mote_finished(total, p->finish.scale, &p->finish);
        }
    }
    return MOTE_RUNNING;
}

bool mote_check_sum_pixels_s8(const mote_header *image, const void *record) {
    const mote_layer *layer = record;
    return mote_layer_fits(image, layer) && layer->x.dtype == MOTE_INT8 &&
           layer->inputs == layer->outputs && layer->y.height == 1 && layer->y.width == 1 &&
           layer->x.width && mote_times(layer->x.height, layer->x.width) <= MOTE_OFFSET_MASK &&
           mote_is_constant(image, layer->parameters, sizeof(mote_arithmetic), 8) &&
           mote_writable(image, layer->work, mote_times(layer->inputs, 4), 4);
}
