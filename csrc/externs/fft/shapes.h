#ifndef MOTE_FFT_SHAPES_H
#define MOTE_FFT_SHAPES_H

#include "../operands.h"

/* How many transforms a call asks for, or 0 if its options, tensors and scratch do not agree. */
MOTE_INLINE uint32_t mote_fft_rows(const mote_call *call, mote_span signal, mote_span spectra,
                                   uint32_t point_bytes) {
    const mote_fft_options *o = MOTE_OPTIONS(call, mote_fft_options);
    if (!o || o->stages > sizeof o->radices || o->points > call->scratch_bytes / point_bytes ||
        o->points + o->points / 2 > (call->option_bytes - sizeof *o) / point_bytes)
        return 0;
    uint32_t rest = o->points;
    for (uint32_t i = 0; i < o->stages; i++) {
        if (o->radices[i] < 2 || o->radices[i] > 5 || rest % o->radices[i])
            return 0;
        rest /= o->radices[i];
    }
    if (rest != 1 || o->samples > 2 * o->points)
        return 0;
    const uint32_t rows = spectra.count / (2 * o->points + 2);
    return mote_has_rows(signal, rows, o->samples) ? rows : 0;
}

#endif
