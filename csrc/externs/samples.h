/* The inner loops over int16 samples. With Arm's DSP extension they take two at a time. */
#ifndef MOTE_SAMPLES_H
#define MOTE_SAMPLES_H

#include "operands.h"

#ifdef __ARM_FEATURE_SIMD32
#include <arm_acle.h>

typedef int32_t __attribute__((aligned(1), may_alias)) mote_pair;

#endif

MOTE_INLINE void mote_weigh_samples(int16_t *y, const int16_t *x, const int16_t *w, uint32_t count,
                                    uint32_t shift) {
#ifdef __ARM_FEATURE_SIMD32
    MOTE_UNROLLED (; count > 1; count -= 2) {
        const int32_t samples = *(const mote_pair *)x, weights = *(const mote_pair *)w;
        y[0] = (int16_t)__ssat((int16_t)samples * (int16_t)weights >> shift, 16);
        y[1] = (int16_t)__ssat((samples >> 16) * (weights >> 16) >> shift, 16);
        x += 2, w += 2, y += 2;
    }
#endif
    while (count--)
        *y++ = mote_saturate_16(*x++ * *w++ >> shift);
}

/* Every bit that is set in some sample's magnitude. */
MOTE_INLINE uint32_t mote_magnitude_bits(const int16_t *x, uint32_t count) {
    uint32_t bits = 0;
#ifdef __ARM_FEATURE_SIMD32
    MOTE_UNROLLED (; count > 1; count -= 2) {
        const int32_t samples = *(const mote_pair *)x;
        const int32_t negated = __ssub16(0, samples);
        bits |= __sel((uint32_t)negated, (uint32_t)samples);
        x += 2;
    }
    bits = (bits | bits >> 16) & 0xFFFF;
#endif
    for (; count--; x++)
        bits |= (uint32_t)(*x < 0 ? -*x : *x);
    return bits;
}

/* Shifts left by less than 16 bits, and wraps. */
MOTE_INLINE void mote_shift_samples(uint16_t *y, const uint16_t *x, uint32_t count,
                                    uint32_t shift) {
#ifdef __ARM_FEATURE_SIMD32
    const uint32_t carried = ((1u << shift) - 1) << 16;
    MOTE_UNROLLED (; count > 1; count -= 2) {
        const int32_t samples = *(const mote_pair *)x;
        *(mote_pair *)y = (int32_t)((uint32_t)samples << shift & ~carried);
        x += 2, y += 2;
    }
#endif
    while (count--)
        *y++ = (uint16_t)(*x++ << shift);
}

MOTE_INLINE void mote_square_points(uint32_t *y, const int16_t *x, uint32_t count) {
    MOTE_UNROLLED (const uint32_t *end = y + count; y != end; y++, x += 2) {
#ifdef __ARM_FEATURE_SIMD32
        *y = (uint32_t)__smuad(*(const mote_pair *)x, *(const mote_pair *)x);
#else
        *y = (uint32_t)(x[0] * x[0]) + (uint32_t)(x[1] * x[1]);
#endif
    }
}

#endif
