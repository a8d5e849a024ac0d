#include "lanes.h"

/* The curve at |x| is the table's, less `floor`. At -|x| it is `mirror` less that. */
MOTE_INLINE mote_status apply(const mote_line *line, int bits, int32_t ceiling, int32_t floor,
                              int32_t mirror) {
    const mote_curve *curve = line->parameters;
    const int32_t factor = (int16_t)curve->scale.multiplier, shift = -(curve->scale.shift & 31);
    mote_lanes y = mote_lanes_of(line, 0), source = mote_lanes_of(line, 1);
    for (int32_t n = (int32_t)line->count; n > 0; n -= 4) {
        const mve_pred16_t active = vctp32q((uint32_t)n);
        const int32x4_t x = vrshlq_n_s32(vmulq_n_s32(mote_take(&source, 2, active), factor), shift);
        const uint32x4_t size = (uint32x4_t)vabsq_s32(x), at = vshlq_r_u32(size, -bits);
        const mve_pred16_t inside = vcmphiq_u32(vdupq_n_u32(255), at);
        const uint32x4_t first = vldrhq_gather_shifted_offset_z_u32(curve->sigmoid, at, inside);
        const uint32x4_t next = vldrhq_gather_shifted_offset_z_u32(curve->sigmoid + 1, at, inside);
        const uint32x4_t rise =
            vmulq_u32(vsubq_u32(size, vshlq_r_u32(at, bits)), vsubq_u32(next, first));
        const int32x4_t between = (int32x4_t)vaddq_u32(vshlq_r_u32(first, bits), rise);
        const int32x4_t upper =
            vsubq_n_s32(vpselq_s32(between, vdupq_n_s32(ceiling), inside), floor);
        const int32x4_t lower = vsubq_s32(vdupq_n_s32(mirror), upper);
        mote_put(&y, 2, vrshlq_n_s32(vpselq_s32(upper, lower, vcmpgeq_n_s32(x, 0)), 8 - 2 * bits),
                 active);
    }
    return MOTE_RUNNING;
}

mote_status mote_sigmoid_s16_line(const mote_line *line) {
    return apply(line, 9, 0x7FFF << 10, 0, (1 << 25) - 1);
}

mote_status mote_tanh_s16_line(const mote_line *line) {
    return apply(line, 8, 0xFFFF << 8, 1 << 23, -1);
}
