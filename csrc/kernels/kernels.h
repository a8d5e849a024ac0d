/* The inner loops: everything that a kernel family may replace. Each group below is one file, and
 * a family that lacks the file gets the portable one. Shapes, addressing and edges stay in ops/.
 *
 * A family states its tiles in its own family.h, and the linker packs weights to match.
 *
 * The fast int8 kernels may assume what the linker has proved: results are int8, every rescale has
 * a positive multiplier and a right shift of 1 to 23, and sums stay within 30 bits.
 */
#ifndef MOTE_KERNELS_H
#define MOTE_KERNELS_H

#include "family.h"
#include "numbers.h"

/* ---- copy.c ---- */

/* Copies `rows` runs of `bytes`. Runs that overlap give unspecified bytes and no other harm. */
void mote_copy_rows(void *to, int32_t to_stride, const void *from, int32_t from_stride,
                    uint32_t rows, uint32_t bytes);

/* ---- Matrix products: `rows` rows of x, each `depth` long, times packed weights ---- */

typedef struct {
    const void *weights; /* blocks of output channels, each with its biases and scales */
    const void *parameters;
    void *panel;
    uint32_t depth; /* already rounded up to the kernel's step */
    uint32_t channels;
    uint32_t x_stride, y_stride; /* in bytes */
    uint32_t y_dtype;
} mote_gemm;

typedef void mote_gemm_kernel(const mote_gemm *job, const void *x, void *y, uint32_t rows);

/* gemm_s8.c, the fast path. It stages a tile's rows in the panel before it writes their results,
 * so a result may replace its own row. Parameters: mote_range. */
mote_gemm_kernel mote_gemm_s8;

/* gemv_s8.c: the same for one row, with less code and a panel of MOTE_GEMV_PANEL_BYTES. Where
 * MOTE_GEMV_RESULT_BYTES is 2, it can also give int16: rounded twice, with no zero point and no
 * clamp. */
mote_gemm_kernel mote_gemv_s8;

/* dot.c: adds the products of one row with a block of four channels, laid out as
 * [depth / MOTE_DOT_DEPTH][4][MOTE_DOT_DEPTH]. */
enum { MOTE_BLOCK = 4 };
void mote_dot_block_s8(int32_t sums[MOTE_BLOCK], const int8_t *x, const int8_t *weights,
                       uint32_t depth);
void mote_dot_block_s16(int64_t sums[MOTE_BLOCK], const int16_t *x, const int8_t *weights,
                        uint32_t depth);
int32_t mote_dot_s8(const int8_t *a, int32_t a_zero, const int8_t *b, int32_t b_zero,
                    uint32_t count);

/* gemm_int.c, for any rescale and result type. A block is four mote_channels and their weights:
 * int8 as dot.c reads them, or int16 as [depth][4]. Parameters: mote_finish. */
mote_gemm_kernel mote_gemm_s8_any, mote_gemm_s8_w16, mote_gemm_s16, mote_gemm_s16_w16;

/* gemm_f32.c. A block of MOTE_LANES channels is their biases, their scales and
 * [depth][MOTE_LANES] weights, padded to 8 bytes. It takes up to MOTE_FLOAT_ROWS rows at once.
 * Parameters: mote_clamp. */
mote_gemm_kernel mote_gemm_f32, mote_gemm_f32_w16, mote_gemm_f32_w8;

/* ---- Windows: `pixels` dense results, each from one pixel at every tap ---- */

typedef struct {
    const uint8_t *const *taps; /* for the first result; each later one is x_step further on */
    const void *weights;
    const void *parameters;
    uint32_t tap_count, channels, x_step;
    uint32_t x_dtype, y_dtype;
} mote_window;

typedef void mote_window_kernel(const mote_window *job, void *y, uint32_t pixels);

/* depthwise_s8.c, the fast path, for at least MOTE_DEPTHWISE_LEAST channels. Parameters:
 * mote_range. */
mote_window_kernel mote_depthwise_s8;

/* depthwise_f32.c. The weights are [1 + taps][channels], biases first. Parameters: mote_clamp. */
mote_window_kernel mote_depthwise_f32;

/* pool_f32.c. Parameters: mote_clamp. */
mote_window_kernel mote_max_pool_f32;

/* pool_s8.c. Parameters: mote_range. */
mote_window_kernel mote_max_s8;

/* Adds each channel of `pixels` pixels, `stride` bytes apart, to its sum. */
void mote_sum_s8(int32_t *sums, const int8_t *x, uint32_t stride, uint32_t pixels,
                 uint32_t channels);

/* ---- add_s8.c: dense runs, under the fast kernels' assumptions; y may be a source ---- */

void mote_add_s8(int8_t *y, const uint8_t *a, const uint8_t *b, uint32_t count,
                 const mote_add_tables *tables);

/* ---- lookup.c ---- */

void mote_lookup_bytes(uint8_t *y, const uint8_t *x, const uint8_t *table, uint32_t count);

#endif
