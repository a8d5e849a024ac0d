/* Lines, four points at a time in 32-bit lanes. Gathers and scatters serve every stride. */
#ifndef MOTE_HELIUM_LANES_H
#define MOTE_HELIUM_LANES_H

#include <arm_mve.h>

#include "../lines.h"

typedef struct {
    uint8_t *at;
    int32_t step;
    uint32x4_t offsets;
} mote_lanes;

MOTE_INLINE mote_lanes mote_lanes_of(const mote_line *line, int operand) {
    const uint32_t stride = (uint32_t)line->stride[operand];
    return (mote_lanes){line->at[operand], (int32_t)(4 * stride),
                        vmulq_n_u32(vidupq_n_u32(0, 1), stride)};
}

/* Both move on to the next four points. `size`, in bytes, is a constant at each call. */
MOTE_INLINE int32x4_t mote_take(mote_lanes *x, int size, mve_pred16_t active) {
    const void *at = x->at;
    x->at += x->step;
    return size == 1 ? vldrbq_gather_offset_z_s32(at, x->offsets, active)
                     : vldrhq_gather_offset_z_s32(at, x->offsets, active);
}

MOTE_INLINE void mote_put(mote_lanes *y, int size, int32x4_t values, mve_pred16_t active) {
    if (size == 1)
        vstrbq_scatter_offset_p_s32((int8_t *)y->at, y->offsets, values, active);
    else
        vstrhq_scatter_offset_p_s32((int16_t *)y->at, y->offsets, values, active);
    y->at += y->step;
}

#endif
