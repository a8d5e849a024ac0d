#include "../kernels.h"

void mote_lookup_bytes(uint8_t *y, const uint8_t *x, const uint8_t *table, uint32_t count) {
    for (; count >= 4; count -= 4, x += 4, y += 4) {
        uint8_t a = table[x[0]], b = table[x[1]], c = table[x[2]], d = table[x[3]];
        y[0] = a, y[1] = b, y[2] = c, y[3] = d;
    }
    while (count--)
        *y++ = table[*x++];
}
