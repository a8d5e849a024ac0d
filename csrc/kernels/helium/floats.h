/* Vectors of four floats. Helium's arithmetic on them treats subnormal numbers as zero. */
#ifndef MOTE_HELIUM_FLOATS_H
#define MOTE_HELIUM_FLOATS_H

#include "helium.h"

typedef float mote_floats __attribute__((vector_size(16)));

/* Stores the first `count` lanes, or all four. Comparing, unlike VMAXNM, keeps a not-a-number. */
MOTE_INLINE void mote_store_clamped(float *y, mote_floats x, uint32_t count, mote_clamp clamp) {
    mote_floats limit;
    /* clang-format off */
    __asm__ volatile(
        "    vdup.32 %q[limit], %[low]\n"
        "    vpt.f32 gt, %q[limit], %q[x]\n"
        "    vmovt   %q[x], %q[limit]\n"
        "    vpt.f32 gt, %q[x], %[high]\n"
        "    vdupt.32 %q[x], %[high]\n"
        "    vctp.32 %[count]\n"
        "    vpst\n"
        "    vstrwt.32 %q[x], [%[y]]\n"
        : [x] "+w"(x), [limit] "=&w"(limit)
        : [y] "r"(y), [count] "r"(count), [low] "r"(clamp.low), [high] "r"(clamp.high)
        : "memory");
    /* clang-format on */
}

#endif
