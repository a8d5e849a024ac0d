/* The steps on either side of an audio front end's transform: window, scale up, and square. */
#include "samples.h"

static mote_status window(const mote_call *call) {
    const mote_shift_options *options = MOTE_OPTIONS(call, mote_shift_options);
    const mote_span frames = mote_input_span(call, 0, MOTE_INT16);
    const mote_span weights = mote_input_span(call, 1, MOTE_INT16);
    const mote_span results = mote_output_span(call, 0, MOTE_INT16);
    if (!options || !weights.count || !mote_same_count(frames, results))
        return MOTE_EXTERN_FAILED;
    const uint32_t shift = options->shift % 32;
    const int16_t *x = frames.data, *w = weights.data;
    int16_t *y = results.data;
    for (uint32_t rows = frames.count / weights.count; rows; rows--) {
        mote_weigh_samples(y, x, w, weights.count, shift);
        x += weights.count, y += weights.count;
    }
    return MOTE_OK;
}

/* TFLM keeps the peak in an int16, so a sample of -32768 makes it forget those before. */
static uint32_t forgetful_peak(const int16_t *x, uint32_t count) {
    int16_t peak = 0;
    for (uint32_t i = 0; i < count; i++)
        peak = x[i] > peak ? x[i] : -x[i] > peak ? (int16_t)-x[i] : peak;
    return peak < 0 ? 0 : (uint32_t)peak;
}

/* How far samples can be shifted left. Silence stays as it is. */
static uint32_t headroom(const int16_t *x, uint32_t count) {
    uint32_t bits = mote_magnitude_bits(x, count);
    if (bits > INT16_MAX)
        bits = forgetful_peak(x, count);
    return bits ? 14 - mote_top_bit(bits) : 0;
}

static mote_status auto_scale(const mote_call *call) {
    const mote_span frame = mote_input_span(call, 0, MOTE_INT16);
    const mote_span scaled = mote_output_span(call, 0, MOTE_INT16);
    const mote_span bits = mote_output_span(call, 1, MOTE_INT32);
    if (!mote_same_count(frame, scaled) || bits.count != 1)
        return MOTE_EXTERN_FAILED;
    const uint32_t shift = headroom(frame.data, frame.count);
    mote_shift_samples(scaled.data, frame.data, frame.count, shift);
    *(uint32_t *)bits.data = shift;
    return MOTE_OK;
}

static mote_status energy(const mote_call *call) {
    const mote_energy_options *options = MOTE_OPTIONS(call, mote_energy_options);
    const mote_span spectrum = mote_input_span(call, 0, MOTE_INT16);
    const mote_span energies = mote_output_span(call, 0, MOTE_UINT32);
    if (!options || !mote_has_rows(spectrum, energies.count, 2) || options->start > options->end ||
        options->end > energies.count)
        return MOTE_EXTERN_FAILED;
    const uint32_t start = options->start, end = options->end;

    uint32_t *y = energies.data;
    __builtin_memset(y, 0, start * sizeof *y);
    mote_square_points(y + start, (const int16_t *)spectrum.data + 2 * start, end - start);
    __builtin_memset(y + end, 0, (energies.count - end) * sizeof *y);
    return MOTE_OK;
}

const mote_extern mote_signal_window = {"SignalWindow", NULL, window, NULL};
const mote_extern mote_signal_auto_scale = {"SignalFftAutoScale", NULL, auto_scale, NULL};
const mote_extern mote_signal_energy = {"SignalEnergy", NULL, energy, NULL};
