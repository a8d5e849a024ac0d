#include "block.h"

__attribute__((noinline)) static const int8_t *multiply(uint32_t sums[4],
                                                        const uint8_t *const *taps, uint32_t count,
                                                        uint32_t at, const int8_t *w) {
    uint32_t a = 0, b = 0, c = 0, d = 0;
    for (const uint8_t *const *end = taps + count; taps != end; w += 4) {
        const int8_t *x = (const int8_t *)*taps++ + at;
        a += (uint32_t)(x[0] * w[0]);
        b += (uint32_t)(x[1] * w[1]);
        c += (uint32_t)(x[2] * w[2]);
        d += (uint32_t)(x[3] * w[3]);
    }
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
    return w;
}

void mote_depthwise_s8(const mote_window *job, void *results, uint32_t pixels) {
    const uint32_t channels = job->channels;
    int8_t *y = results;
    for (uint32_t at = 0; pixels; pixels--, at += job->x_step, y += channels) {
        const int8_t *w = job->weights;
        for (uint32_t done = 0; done < channels; done += 4) {
            const mote_portable_block *block = (const mote_portable_block *)w;
            const uint32_t c = done + 4 <= channels ? done : channels - 4;
            uint32_t sums[4];
            w = multiply(sums, job->taps, job->tap_count, at + c, w + sizeof *block);
            mote_finish_block(y + c, sums, 4, block, job->parameters);
        }
    }
}
