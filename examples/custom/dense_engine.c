/* A delegate, shaped like the driver of an accelerator for int8 dense layers: it walks a list of
 * commands that dense_engine.py prepared. Only run_layer would be hardware. */
#include "mote.h"

enum { INPUT, OUTPUT, SCRATCH };

typedef struct {
    uint32_t space;
    uint32_t position; /* a tensor's, or a byte's in the scratch */
} place;

typedef struct {
    int32_t bias, multiplier, shift;
} column;

typedef struct {
    place x, y;
    uint32_t rows, depth, columns;
    int32_t x_zero, y_zero, low, high;
    uint32_t weights; /* the offset in the blob of the columns, and then of their weights */
} command;

typedef struct {
    uint32_t count;
    command commands[];
} command_list;

/* TFLite's two roundings, for a shift to the right. */
static int32_t rescale(int32_t x, const column *by) {
    const int64_t halves = (1 << 30) + (((int64_t)1 << (by->shift - 1)) - (x < 0)) * (1LL << 31);
    return (int32_t)(((int64_t)x * by->multiplier + halves) >> (31 + by->shift));
}

static void run_layer(const command *layer, const column *columns, const int8_t *x, int8_t *y) {
    for (uint32_t row = 0; row < layer->rows; row++, x += layer->depth) {
        const int8_t *weight = (const int8_t *)(columns + layer->columns);
        for (const column *at = columns; at < columns + layer->columns; at++) {
            int32_t sum = at->bias;
            for (uint32_t i = 0; i < layer->depth; i++)
                sum += (x[i] - layer->x_zero) * *weight++;
            sum = rescale(sum, at) + layer->y_zero;
            *y++ = (int8_t)(sum < layer->low ? layer->low : sum > layer->high ? layer->high : sum);
        }
    }
}

static int8_t *address(const mote_call *call, place at) {
    mote_tensor tensor;
    if (at.space == SCRATCH)
        return (int8_t *)call->scratch + at.position;
    const mote_status status =
        (at.space == INPUT ? mote_call_input : mote_call_output)(call, at.position, &tensor);
    return status == MOTE_OK ? tensor.data : NULL;
}

/* A real driver would wake its hardware here. This one only checks that the blob is its own. */
static mote_status init(const mote_call *call) {
    mote_subset subset;
    if (mote_call_subset(call, &subset) != MOTE_OK || subset.blob_bytes < sizeof(command_list))
        return MOTE_EXTERN_FAILED;
    const command_list *list = subset.blob;
    return list->count == subset.node_count ? MOTE_OK : MOTE_EXTERN_FAILED;
}

static mote_status invoke(const mote_call *call) {
    mote_subset subset;
    mote_call_subset(call, &subset);
    const command_list *list = subset.blob;
    for (const command *layer = list->commands; layer < list->commands + list->count; layer++) {
        int8_t *x = address(call, layer->x), *y = address(call, layer->y);
        if (!x || !y)
            return MOTE_EXTERN_FAILED;
        run_layer(layer, (const column *)((const uint8_t *)list + layer->weights), x, y);
    }
    return MOTE_OK;
}

const mote_extern dense_engine = {.name = "dense-engine", .init = init, .invoke = invoke};
