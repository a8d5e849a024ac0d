/* Both operands are offset by 128 and read unsigned: small cores load those in one instruction.
 * The linker folds the weights' share of that offset into the bias; the row's share is its sum. */
#include "block.h"

/* Alone in its function, the loop fits the eight low registers of a Cortex-M0. */
__attribute__((noinline)) static const uint8_t *
multiply(uint32_t sums[4], const uint8_t *x, const uint8_t *end, const uint8_t *w, uint32_t start) {
    uint32_t a = start, b = start, c = start, d = start;
    do {
#define STEP(k)               \
    a += x[k] * w[4 * k];     \
    b += x[k] * w[4 * k + 1]; \
    c += x[k] * w[4 * k + 2]; \
    d += x[k] * w[4 * k + 3]; \
    MOTE_KEEP_IN_ORDER(a, b, c, d)
        STEP(0);
        STEP(1);
        STEP(2);
        STEP(3);
        x += 4, w += 16;
    } while (x != end);
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
    return w;
}

void mote_gemm_s8(const mote_gemm *job, const void *rows_in, void *rows_out, uint32_t rows) {
    uint8_t *const panel = job->panel;
    const uint32_t depth = job->depth;
    for (uint32_t row = 0; row < rows; row++) {
        const uint8_t *x = (const uint8_t *)rows_in + row * job->x_stride, *w = job->weights;
        int8_t *y = (int8_t *)rows_out + row * job->y_stride;
        uint32_t total = 0, sums[4];
        for (uint32_t k = 0; k < depth; k++)
            total += panel[k] = x[k] ^ 0x80;
        for (uint32_t c = 0; c < job->channels; c += 4) {
            const mote_portable_block *block = (const mote_portable_block *)w;
            w = multiply(sums, panel, panel + depth, w + sizeof *block, total * (uint32_t)-128);
            mote_finish_block(y + c, sums, job->channels - c < 4 ? job->channels - c : 4, block,
                              job->parameters);
        }
    }
}
