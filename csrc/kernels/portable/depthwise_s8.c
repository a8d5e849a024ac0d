/* The weights are whole words, which a small core loads in one instruction; signed bytes take two.
 */
#include "block.h"

#define ADD_PRODUCT(sum, c)                   \
    do {                                      \
        uint32_t term = x[c];                 \
        MOTE_KEEP_IN_ORDER(term);             \
        sum += (uint32_t)(int8_t)term * w[c]; \
        MOTE_KEEP_IN_ORDER(sum);              \
    } while (0)

__attribute__((noinline)) static void
multiply(const mote_window *job, const mote_portable_block *block, uint32_t at, int8_t *y) {
    const uint8_t *const *taps = job->taps;
    const uint32_t *w = (const uint32_t *)(block + 1), *const end = w + 4 * job->tap_count;
    uint32_t a = block->bias[0], b = block->bias[1], c = block->bias[2], d = block->bias[3];
    do {
        const uint8_t *x = *taps++ + at;
        ADD_PRODUCT(a, 0);
        ADD_PRODUCT(b, 1);
        ADD_PRODUCT(c, 2);
        ADD_PRODUCT(d, 3);
    } while ((w += 4) != end);
    const mote_range *range = job->parameters;
    const int32_t clamped = mote_clamped_sums(range);
    y[0] = mote_result(a, block, 0, clamped, range);
    y[1] = mote_result(b, block, 1, clamped, range);
    y[2] = mote_result(c, block, 2, clamped, range);
    y[3] = mote_result(d, block, 3, clamped, range);
}

void mote_depthwise_s8(const mote_window *job, void *results, uint32_t pixels) {
    const uint32_t last = job->channels - 4;
    const uint32_t block_bytes =
        sizeof(mote_portable_block) + job->tap_count * MOTE_DEPTHWISE_TAP_BYTES;
    int8_t *y = results;
    for (uint32_t at = 0; pixels; pixels--, at += job->x_step, y += job->channels) {
        const uint8_t *block = job->weights;
        for (uint32_t c = 0; c < last; c += 4, block += block_bytes)
            multiply(job, (const mote_portable_block *)block, at + c, y + c);
        multiply(job, (const mote_portable_block *)block, at + last, y + last);
    }
}
