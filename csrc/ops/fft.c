/* A radix-2 Fourier transform. The parameters are exp(-2 pi i k / length) for k below length / 2.
 */
#include "map.h"

static void load_bit_reversed(mote_complex *y, const uint8_t *x, const mote_map *map) {
    for (uint32_t k = 0, reversed = 0; k < map->length; k++) {
        const float *from = (const float *)(x + k * map->step);
        y[reversed] = (mote_complex){from[0], map->dtype[1] == MOTE_COMPLEX64 ? from[1] : 0};
        uint32_t bit = map->length >> 1;
        for (; reversed & bit; bit >>= 1)
            reversed ^= bit;
        reversed |= bit;
    }
}

MOTE_MAP_OP(fft) {
    const mote_complex *twiddles = line->parameters;
    const uint32_t length = line->map->length;
    for (uint32_t i = 0; i < line->count; i++) {
        mote_complex *y = mote_point(line, 0, i);
        load_bit_reversed(y, mote_point(line, 1, i), line->map);
        for (uint32_t half = 1, turn = length / 2; turn; half *= 2, turn /= 2)
            for (uint32_t k = 0; k < half; k++)
                for (uint32_t at = k; at < length; at += 2 * half) {
                    mote_complex even = y[at],
                                 odd = mote_complex_product(y[at + half], twiddles[k * turn]);
                    y[at] = (mote_complex){even.real + odd.real, even.imaginary + odd.imaginary};
                    y[at + half] =
                        (mote_complex){even.real - odd.real, even.imaginary - odd.imaginary};
                }
    }
    return MOTE_RUNNING;
}

bool mote_check_fft(const mote_header *image, const void *record) {
    const mote_map *map = record;
    if (map->head.bytes < sizeof *map || map->length & (map->length - 1))
        return false;
    const uint64_t table = mote_times(map->length / 2, sizeof(mote_complex));
    return mote_map_fits(image, map, "CC", table) || mote_map_fits(image, map, "CF", table);
}
