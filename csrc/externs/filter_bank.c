/* From the energy of each frequency to the amplitude of each channel. */
#include "operands.h"

/* Each band of frequencies is the falling side of one triangular filter and the rising side of the
 * next, so there is one band more than there are channels. Sums wrap. */
static mote_status filter_bank(const mote_call *call) {
    enum { FALLING, RISING, FIRST_BIN, FIRST_WEIGHT, WIDTH, TABLES };
    const mote_span energies = mote_input_span(call, 0, MOTE_UINT32);
    const mote_span channels = mote_output_span(call, 0, MOTE_UINT64);
    const int16_t *table[TABLES];
    uint32_t weights = UINT32_MAX;
    for (uint32_t i = 0; i < TABLES; i++) {
        const mote_span span = mote_input_span(call, 1 + i, MOTE_INT16);
        if (span.count <= (i < FIRST_BIN ? 0 : channels.count))
            return MOTE_EXTERN_FAILED;
        if (i < FIRST_BIN && span.count < weights)
            weights = span.count;
        table[i] = span.data;
    }
    if (!energies.count || !channels.count)
        return MOTE_EXTERN_FAILED;

    uint64_t risen = 0;
    for (uint32_t band = 0; band <= channels.count; band++) {
        const int32_t bin = table[FIRST_BIN][band], weight = table[FIRST_WEIGHT][band];
        int32_t width = table[WIDTH][band];
        if ((bin | weight | width) < 0 || (uint32_t)bin > energies.count ||
            (uint32_t)(weight + width) > weights)
            return MOTE_OUT_OF_RANGE;
        /* Bands are padded with zero weights, which may reach past the last frequency. */
        width = mote_min(width, (int32_t)energies.count - bin);

        const int32_t *x = (const int32_t *)energies.data + bin;
        const int16_t *falling = table[FALLING] + weight, *rising = table[RISING] + weight;
        uint64_t sum = risen;
        risen = 0;
        for (const int32_t *end = x + width; x != end; x++, falling++, rising++) {
            /* Signed products take one instruction, and an energy's top bit is rarely set. */
            const int32_t energy = *x, down = *falling, up = *rising;
            sum += (uint64_t)((int64_t)energy * down);
            risen += (uint64_t)((int64_t)energy * up);
            if (__builtin_expect(energy < 0, 0))
                sum += (uint64_t)down << 32, risen += (uint64_t)up << 32;
        }
        if (band)
            ((uint64_t *)channels.data)[band - 1] = sum;
    }
    return MOTE_OK;
}

/* The square root, rounded down, of a number from 2^30 up. Newton's steps come from above. */
static uint32_t root_of_large(uint32_t x) {
    uint32_t root = (x >> 17) + 0x8000;
    for (int step = 0; step < 3; step++)
        root = (root + x / root) / 2;
    root = root > 0xFFFF ? 0xFFFF : root;
    return root - (root * root > x);
}

/* Rounds to nearest, but never up to 2^16 from 32 bits, nor to 2^32. */
static uint32_t rounded_root(uint64_t x) {
    if (!x)
        return 0;
    const uint32_t spare = (uint32_t)__builtin_clzll(x) / 2;
    const uint64_t large = x << 2 * spare;
    const uint32_t top = (uint32_t)(large >> 32), high = root_of_large(top);
    /* One step of long division gives the low half, or one too many. */
    const uint32_t low = ((top - high * high) << 15 | (uint32_t)large >> 17) / high;
    uint32_t root = (high << 16 | (low > 0xFFFF ? 0xFFFF : low)) >> spare;
    root -= (uint64_t)root * root > x;
    return root + (x - (uint64_t)root * root > root && root != 0xFFFF && root != UINT32_MAX);
}

static mote_status square_root(const mote_call *call) {
    const mote_span energies = mote_input_span(call, 0, MOTE_UINT64);
    const mote_span bits = mote_input_span(call, 1, MOTE_INT32);
    const mote_span roots = mote_output_span(call, 0, MOTE_UINT32);
    if (!mote_same_count(energies, roots) || bits.count != 1)
        return MOTE_EXTERN_FAILED;
    const uint32_t shift = *(const uint32_t *)bits.data;
    if (shift > 31)
        return MOTE_OUT_OF_RANGE;
    const uint64_t *x = energies.data;
    uint32_t *y = roots.data;
    for (uint32_t i = 0; i < roots.count; i++)
        y[i] = rounded_root(x[i]) >> shift;
    return MOTE_OK;
}

const mote_extern mote_signal_filter_bank = {"SignalFilterBank", NULL, filter_bank, NULL};
const mote_extern mote_signal_square_root = {"SignalFilterBankSquareRoot", NULL, square_root, NULL};
