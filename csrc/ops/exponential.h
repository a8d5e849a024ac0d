/* exp and what is made of it, to a few parts in ten million. Recurrent layers spend much of their
 * time here; these take a fifth of the C library's cycles, and bring no errno with them. */
#ifndef MOTE_EXPONENTIAL_H
#define MOTE_EXPONENTIAL_H

#include "../kernels/numbers.h"

/* exp(r) - 1, for |r| up to ln(2) / 2. */
MOTE_INLINE float mote_expm1_near_zero(float r) {
    return r +
           r * r *
               (1 / 2.0f + r * (1 / 6.0f + r * (1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f)))));
}

MOTE_INLINE float mote_power_of_two(int32_t exponent) {
    return (mote_float_bits){.bits = (uint32_t)(exponent + 127) << 23}.real;
}

MOTE_INLINE float mote_exp(float x) {
    const float whole_numbers =
        0x1.8p23f; /* adding it rounds to an integer, left in the low bits */
    if (!(__builtin_fabsf(x) < 104))
        return x < 0 ? 0 : x * 0x1p127f;
    const mote_float_bits shifted = {.real = x * 1.442695041f + whole_numbers};
    const int32_t twos = (int16_t)shifted.bits;
    /* ln(2) in two parts, the first short enough to multiply exactly. */
    const float rest = x - (float)twos * 0.693359375f + (float)twos * 2.12194440e-4f;
    return (1 + mote_expm1_near_zero(rest)) * mote_power_of_two(twos >> 1) *
           mote_power_of_two(twos - (twos >> 1));
}

MOTE_INLINE float mote_tanh(float x) {
    if (__builtin_fabsf(x) < 0.17f) { /* where the form below would cancel */
        const float grown = mote_expm1_near_zero(2 * x);
        return grown / (grown + 2);
    }
    return 1 - 2 / (mote_exp(2 * x) + 1);
}

#endif
