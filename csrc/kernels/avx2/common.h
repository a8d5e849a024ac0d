/* The primitives that AVX2 and AVX-512 share. */
#include <immintrin.h>

/* Both roundings are one 64-bit offset, which also holds the zero point. */
typedef struct {
    uint32_t bias[MOTE_LANES];
    int32_t multiplier[MOTE_LANES];
    int32_t even_offset[MOTE_LANES], odd_offset[MOTE_LANES]; /* of int64 */
    int32_t shift[MOTE_LANES];                               /* the right shift, less 1 */
} mote_lane_constants;

MOTE_INLINE __m128i load_16(const void *at) {
    return _mm_loadu_si128(at);
}

/* Only negative results tell a tie away from zero from a tie upwards, and a ReLU has none. */
MOTE_INLINE bool mote_minds_sign(const mote_range *range) {
    return !range->rounds_once && range->zero_point > range->low;
}
