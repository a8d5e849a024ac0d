#include <math.h>

#include "../kernels.h"

void mote_max_pool_f32(const mote_window *job, void *results, uint32_t pixels) {
    const uint8_t *const *taps = job->taps;
    const uint32_t count = job->tap_count, bytes = job->channels * sizeof(float);
    float *y = results;
    for (uint32_t first = 0; pixels; pixels--, first += job->x_step)
        for (uint32_t at = first; at < first + bytes; at += sizeof(float)) {
            float best = -INFINITY;
            for (uint32_t tap = 0; tap < count; tap++)
                best = mote_max_f32(best, *(const float *)(taps[tap] + at));
            *y++ = mote_clamped(best, *(const mote_clamp *)job->parameters);
        }
}
