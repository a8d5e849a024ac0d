/* A custom operator: each element's recent peak, which falls by a fixed amount at each run. */
#include "mote.h"

static mote_status invoke(const mote_call *call) {
    mote_tensor x, y;
    if (mote_call_input(call, 0, &x) != MOTE_OK || mote_call_output(call, 0, &y) != MOTE_OK)
        return MOTE_BAD_SHAPE;
    const int16_t *levels = x.data, *fall = call->options;
    int16_t *peaks = call->state, *results = y.data;
    for (uint32_t i = 0; i < x.bytes / sizeof *levels; i++) {
        const int32_t fallen = peaks[i] - *fall;
        results[i] = peaks[i] = (int16_t)(levels[i] > fallen ? levels[i] : fallen);
    }
    return MOTE_OK;
}

const mote_extern peak_hold = {.name = "PeakHold", .invoke = invoke};
