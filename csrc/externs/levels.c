/* From each channel's amplitude to its feature: subtract the noise, level the gain, take the log.
 */
#include "operands.h"

/* The state is each channel's estimate of the noise: a running mean of its signal. */
static mote_status subtract_noise(const mote_call *call) {
    const mote_noise_options *options = MOTE_OPTIONS(call, mote_noise_options);
    const mote_span signal = mote_input_span(call, 0, MOTE_UINT32);
    const mote_span cleaned = mote_output_span(call, 0, MOTE_UINT32);
    const mote_span estimates = mote_output_span(call, 1, MOTE_UINT32);
    if (!options || !mote_same_count(signal, cleaned) || !mote_same_count(signal, estimates) ||
        call->state_bytes / sizeof(uint32_t) < signal.count)
        return MOTE_EXTERN_FAILED;
    const uint32_t weight_bits = options->weight_bits % 32, noise_bits = options->noise_bits % 32;
    const uint32_t *x = signal.data;
    uint32_t *y = cleaned.data, *reported = estimates.data, *remembered = call->state;
    for (uint32_t i = 0; i < signal.count; i++) {
        const uint32_t fine = x[i] << noise_bits;
        const uint64_t mean = (uint64_t)fine * options->smoothing[i % 2] +
                              (uint64_t)remembered[i] * options->memory[i % 2];
        const uint32_t noise = (uint32_t)(mean >> weight_bits), taken = noise < fine ? noise : fine;
        const uint32_t least = (uint32_t)((uint64_t)x[i] * options->least_remaining >> weight_bits);
        const uint32_t left = (fine - taken) >> noise_bits;
        reported[i] = remembered[i] = options->clamps ? taken : noise;
        y[i] = left > least ? left : least;
    }
    return MOTE_OK;
}

enum { GAIN_ENTRIES = 125 };

/* The table has the gains for 0, 1 and 2, and from entry 2 a parabola for each octave, four apart.
 */
static int16_t gain_for(uint32_t noise, const int16_t *table) {
    if (noise <= 2)
        return table[noise];
    const uint32_t octave = mote_top_bit(noise);
    const int16_t *c = table + 4 * octave - 2;
    const int32_t along = (int32_t)(noise << (31 - octave) >> 21 & 1023);
    return (int16_t)(c[0] + (((c[1] * 32 + (c[2] * along >> 5)) * along + (1 << 14)) >> 15));
}

/* Per-channel amplitude normalisation. */
static mote_status pcan(const mote_call *call) {
    const mote_shift_options *options = MOTE_OPTIONS(call, mote_shift_options);
    const mote_span signal = mote_input_span(call, 0, MOTE_UINT32);
    const mote_span noises = mote_input_span(call, 1, MOTE_UINT32);
    const mote_span gains = mote_input_span(call, 2, MOTE_INT16);
    const mote_span levelled = mote_output_span(call, 0, MOTE_UINT32);
    if (!options || !mote_same_count(signal, noises) || !mote_same_count(signal, levelled) ||
        gains.count < GAIN_ENTRIES)
        return MOTE_EXTERN_FAILED;
    const uint32_t shift = options->shift % 32;
    const uint32_t *x = signal.data, *noise = noises.data;
    uint32_t *y = levelled.data;
    for (uint32_t i = 0; i < signal.count; i++) {
        const uint32_t gain = (uint32_t)gain_for(noise[i], gains.data);
        const uint32_t ratio = (uint32_t)((uint64_t)x[i] * gain >> shift);
        /* From Q12 to Q6: a quarter of the square below 2, and one less from there on. */
        y[i] = ratio < 2 << 12 ? ratio * ratio >> 20 : (ratio >> 6) - 64;
    }
    return MOTE_OK;
}

/* In Q16, for x above 0. */
static uint32_t natural_log(uint32_t x, const uint16_t *bulge) {
    enum { LOG_OF_2 = 45426 };
    const uint32_t octave = mote_top_bit(x), along = x << (31 - octave) >> 15 & 0xFFFF;
    const uint16_t *ends = bulge + along / 512;
    /* To interpolate, this would shift by 9; but models were trained on TFLM's 16. */
    const int32_t between = (ends[1] - ends[0]) * (int32_t)(along % 512) >> 16;
    const uint32_t binary = (octave << 16) + along + ends[0] + (uint32_t)between;
    return (uint32_t)(((uint64_t)binary * LOG_OF_2 + 0x8000) >> 16);
}

static mote_status logarithm(const mote_call *call) {
    const mote_log_options *options = MOTE_OPTIONS(call, mote_log_options);
    const mote_span signal = mote_input_span(call, 0, MOTE_UINT32);
    const mote_span logs = mote_output_span(call, 0, MOTE_INT16);
    if (!options || !mote_same_count(signal, logs))
        return MOTE_EXTERN_FAILED;
    const uint32_t *x = signal.data;
    int16_t *y = logs.data;
    for (uint32_t i = 0; i < signal.count; i++) {
        const uint32_t shifted = x[i] << options->shift % 32;
        const uint32_t q16 = shifted ? natural_log(shifted, options->bulge) : 0;
        y[i] = mote_saturate_16((int32_t)((q16 * options->scale + 0x8000) >> 16));
    }
    return MOTE_OK;
}

const mote_extern mote_signal_subtract_noise = {"SignalFilterBankSpectralSubtraction", NULL,
                                                subtract_noise, NULL};
const mote_extern mote_signal_pcan = {"SignalPCAN", NULL, pcan, NULL};
const mote_extern mote_signal_log = {"SignalFilterBankLog", NULL, logarithm, NULL};
