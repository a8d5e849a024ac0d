#include "../kernels.h"

typedef uint32_t __attribute__((may_alias)) word;

void mote_copy_rows(void *to, int32_t to_stride, const void *from, int32_t from_stride,
                    uint32_t rows, uint32_t bytes) {
    uint8_t *y = to;
    const uint8_t *x = from;
    const uintptr_t low_bits =
        (uintptr_t)to | (uintptr_t)from | (uint32_t)(to_stride | from_stride) | bytes;
    if (bytes > 64) {
        for (; rows; rows--, y += to_stride, x += from_stride)
            __builtin_memmove(y, x, bytes);
    } else if (low_bits % 4 == 0) {
        for (; rows; rows--, y += to_stride, x += from_stride)
            for (uint32_t at = 0; at < bytes; at += 4)
                *(word *)(y + at) = *(const word *)(x + at);
    } else if (bytes == 1) {
        for (; rows; rows--, y += to_stride, x += from_stride)
            *y = *x;
    } else {
        for (; rows; rows--, y += to_stride, x += from_stride)
            for (uint32_t at = 0; at < bytes; at++)
                y[at] = x[at];
    }
}
