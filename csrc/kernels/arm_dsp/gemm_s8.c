/* The int8 matrix product, in tiles of two rows by four channels.
 *
 * Two channels share each int16 weight, as 256 * upper + lower. SMLAD on such a word gives
 * 256 * (the upper channel's sum) + (the lower's); SMLAD on its SXTB16 gives the lower's alone. So
 * weights stay one byte each in flash, and widening them costs one instruction for eight products.
 * The linker proves that the upper sum fits the 24 bits that are left.
 *
 * A block is its weights, [depth / 2][2 pairs] words; then for each channel twice its bias, its
 * multiplier and its rounding constant; then the four right shifts.
 * A result is SSAT8(SMMLAR(2 * sum, multiplier, rounding - [sum < 0]) >> shift).
 */
#include "dsp.h"

typedef struct {
    int8_t *y;
    uint32_t y_stride;
    uint32_t y_bytes; /* of whole blocks */
    uint32_t shows_negatives;
    void *panel;
    uint32_t depth;
    const void *weights;
    const int8_t *x;
    uint32_t x_stride;
    uint32_t tiles;
} frame;

void mote_dsp_row_pairs(const frame *f);
void mote_dsp_single_row(const frame *f);

/* clang-format off */
__asm__(
/* Both routines keep the frame on the stack, since the sums take the registers. */
".equ Y, 0; .equ Y_STRIDE, 4; .equ Y_BYTES, 8; .equ NEGATIVES, 12; .equ PANEL, 16\n"
".equ DEPTH, 20; .equ WEIGHTS, 24; .equ X, 28; .equ X_STRIDE, 32; .equ TILES, 36\n"
".equ PANEL_END, 40; .equ ENTRY, 44; .equ Y_END, 48; .equ FRAME, 56\n"
".equ UNROLL, 8\n"

/* Enters with the frame in r1-r10. The depth loop is unrolled, and its first pass starts part-way
 * in. `skipped` steps are peeled off before it; a step takes four of depth and `bytes` of code. */
".macro mote_enter rows, skipped, bytes, loop_end\n"
"    push  {r4-r11, lr}\n"
"    sub   sp, #FRAME + 4\n"
"    ldm   r0, {r1-r10}\n"
"    stm   sp, {r1-r10}\n"
"    add   r11, r5, r6, lsl #\\rows\n"
"    lsr   r0, r6, #2\n"
"    sub   r0, #\\skipped\n"
"    and   r0, #UNROLL - 1\n"
"    movs  r2, #\\bytes\n"
"    adr.w r12, \\loop_end\n"
"    mls   r12, r0, r2, r12\n"
"    orr   r12, #1\n"
"    strd  r11, r12, [sp, #PANEL_END]\n"
".endm\n"

".macro mote_leave\n"
"    add   sp, #FRAME + 4\n"
"    pop   {r4-r11, pc}\n"
".endm\n"

/* Turns channel c's sums into results. r0 points at the block's constants. */
".macro mote_requantize c, negatives, sums:vararg\n"
"    ldr   r10, [r0, #12 * \\c]\n"
"    ldr   r11, [r0, #12 * \\c + 4]\n"
"    ldr   r12, [r0, #12 * \\c + 8]\n"
"    ldrb  lr, [r0, #48 + \\c]\n"
"  .irp sum, \\sums\n"
"    .if \\c & 1\n"
"      add   \\sum, r10, \\sum, asr #7\n"
"    .else\n"
"      add   \\sum, r10, \\sum, lsl #1\n"
"    .endif\n"
"    .if \\negatives\n"
"      add   r1, r12, \\sum, asr #31\n"
"      smmlar \\sum, \\sum, r11, r1\n"
"    .else\n"
"      smmlar \\sum, \\sum, r11, r12\n"
"    .endif\n"
"    asr   \\sum, \\sum, lr\n"
"    ssat  \\sum, #8, \\sum\n"
"  .endr\n"
".endm\n"

/* ---- Two rows. r0: weights, r1: panel, r2-r5: the first row's sums, r6-r9: the second's. ---- */

".macro mote_mac first, sum, a, b\n"
"  .if \\first\n"
"    smuad \\sum, \\a, \\b\n"
"  .else\n"
"    smlad \\sum, \\a, \\b, \\sum\n"
"  .endif\n"
".endm\n"

".macro mote_pair_step first=0\n" /* 16 products in 15 cycles */
"    ldr   r10, [r0], #4\n"
"    ldr   r12, [r1], #4\n"
"    ldr   r11, [r0], #4\n"
"    ldr   lr, [r1], #4\n"
"    mote_mac \\first, r3, r10, r12\n"
"    mote_mac \\first, r5, r11, r12\n"
"    mote_mac \\first, r7, r10, lr\n"
"    mote_mac \\first, r9, r11, lr\n"
"    sxtb16 r10, r10\n"
"    sxtb16 r11, r11\n"
"    mote_mac \\first, r2, r10, r12\n"
"    mote_mac \\first, r4, r11, r12\n"
"    mote_mac \\first, r6, r10, lr\n"
"    mote_mac \\first, r8, r11, lr\n"
".endm\n"

".macro mote_pair_results negatives\n"
"    mote_requantize 0, \\negatives, r2, r6\n"
"    mote_requantize 1, \\negatives, r3, r7\n"
"    mote_requantize 2, \\negatives, r4, r8\n"
"    mote_requantize 3, \\negatives, r5, r9\n"
".endm\n"

MOTE_ASM_BEGIN(mote_dsp_row_pairs)
"    mote_enter 2, 1, 112, .Lpair_loop_end\n"
".Lpair_tile:\n"
"    ldr   r0, [sp, #X]\n"
"    ldr   r2, [sp, #X_STRIDE]\n"
"    ldr   r1, [sp, #PANEL]\n"
"    ldr   r3, [sp, #PANEL_END]\n"
"    ldr   r10, [sp, #Y]\n"
"    ldr   r11, [sp, #Y_BYTES]\n"
"    ldr   r12, [sp, #DEPTH]\n"
"    add   r4, r0, r2, lsl #1\n"
"    add   r2, r0\n"
"    add   r11, r10\n"
"    str   r4, [sp, #X]\n"
"    str   r11, [sp, #Y_END]\n"
"    tst   r12, #4\n"
"    beq   1f\n"
"    ldr   r6, [r0], #4\n"
"    ldr   r7, [r2], #4\n"
"    sxtb16 r4, r6\n"
"    sxtb16 r5, r7\n"
"    sxtb16 r6, r6, ror #8\n"
"    sxtb16 r7, r7, ror #8\n"
"    stm   r1!, {r4-r7}\n"
"    b     2f\n"
"1:  ldr   r6, [r0], #4\n"
"    ldr   r7, [r2], #4\n"
"    ldr   r10, [r0], #4\n"
"    ldr   r11, [r2], #4\n"
"    sxtb16 r4, r6\n"
"    sxtb16 r5, r7\n"
"    sxtb16 r6, r6, ror #8\n"
"    sxtb16 r7, r7, ror #8\n"
"    sxtb16 r8, r10\n"
"    sxtb16 r9, r11\n"
"    sxtb16 r10, r10, ror #8\n"
"    sxtb16 r11, r11, ror #8\n"
"    stm   r1!, {r4-r11}\n"
"2:  cmp   r1, r3\n"
"    bne   1b\n"
"    ldr   r0, [sp, #WEIGHTS]\n"
"    ldr   r1, [sp, #PANEL]\n"
".Lpair_block:\n"
"    mote_pair_step 1\n"
"    mote_pair_step\n"
"    ldr   pc, [sp, #ENTRY]\n"
".Lpair_loop:\n"
"  .rept 2 * UNROLL\n"
"    mote_pair_step\n"
"  .endr\n"
".Lpair_loop_end:\n"
"    ldr   r10, [sp, #PANEL_END]\n"
"    ldr   r11, [sp, #NEGATIVES]\n"
"    cmp   r1, r10\n"
"    bne   .Lpair_loop\n"
"    subs  r3, r2\n"
"    subs  r5, r4\n"
"    subs  r7, r6\n"
"    sub   r9, r8\n"
"    cmp   r11, #0\n"
"    bne   .Lpair_negatives\n"
"    mote_pair_results 0\n"
".Lpair_store:\n"
"    ldr   r10, [sp, #Y]\n"
"    ldr   r11, [sp, #Y_STRIDE]\n"
"    ldr   r12, [sp, #Y_END]\n"
"    ldr   r1, [sp, #PANEL]\n"
"    add   lr, r10, r11\n"
"    strb  r6, [lr]\n"
"    strb  r7, [lr, #1]\n"
"    strb  r8, [lr, #2]\n"
"    strb  r9, [lr, #3]\n"
"    strb  r3, [r10, #1]\n"
"    strb  r4, [r10, #2]\n"
"    strb  r5, [r10, #3]\n"
"    strb  r2, [r10], #4\n"
"    adds  r0, #52\n"
"    str   r10, [sp, #Y]\n"
"    cmp   r10, r12\n"
"    bne   .Lpair_block\n"
"    ldr   r2, [sp, #Y_BYTES]\n"
"    ldr   r3, [sp, #TILES]\n"
"    add   r10, r10, r11, lsl #1\n"
"    sub   r10, r2\n"
"    subs  r3, #1\n"
"    str   r10, [sp, #Y]\n"
"    str   r3, [sp, #TILES]\n"
"    bne   .Lpair_tile\n"
"    mote_leave\n"
".Lpair_negatives:\n"
"    mote_pair_results 1\n"
"    b     .Lpair_store\n"
MOTE_ASM_END(mote_dsp_row_pairs)

/* ---- One row. r0: weights, r1: panel, r2-r5: the sums, r6: the panel's end, r7: y. ---- */

".macro mote_single_step first=0\n" /* 16 products in 19 cycles */
"    ldr   r8, [r0], #4\n"
"    ldr   r12, [r1], #4\n"
"    ldr   r9, [r0], #4\n"
"    ldr   lr, [r1], #4\n"
"    ldr   r10, [r0], #4\n"
"    ldr   r11, [r0], #4\n"
"    mote_mac \\first, r3, r8, r12\n"
"    mote_mac \\first, r5, r9, r12\n"
"    smlad r3, r10, lr, r3\n"
"    smlad r5, r11, lr, r5\n"
"  .irp weights, r8, r9, r10, r11\n"
"    sxtb16 \\weights, \\weights\n"
"  .endr\n"
"    mote_mac \\first, r2, r8, r12\n"
"    mote_mac \\first, r4, r9, r12\n"
"    smlad r2, r10, lr, r2\n"
"    smlad r4, r11, lr, r4\n"
".endm\n"

MOTE_ASM_BEGIN(mote_dsp_single_row)
"    mote_enter 1, 1, 72, .Lsingle_loop_end\n"
"    add   r3, r1\n"
"    str   r3, [sp, #Y_END]\n"
"    mov   r0, r7\n"
"    mov   r7, r1\n"
"    mov   r6, r11\n"
"1:  ldr   r3, [r8], #4\n"
"    sxtb16 r2, r3\n"
"    sxtb16 r3, r3, ror #8\n"
"    stm   r5!, {r2, r3}\n"
"    cmp   r5, r6\n"
"    bne   1b\n"
".Lsingle_block:\n"
"    ldr   r1, [sp, #PANEL]\n"
"    mote_single_step 1\n"
"    ldr   pc, [sp, #ENTRY]\n"
".Lsingle_loop:\n"
"  .rept UNROLL\n"
"    mote_single_step\n"
"  .endr\n"
".Lsingle_loop_end:\n"
"    cmp   r1, r6\n"
"    bne   .Lsingle_loop\n"
"    subs  r3, r2\n"
"    subs  r5, r4\n"
"    mote_requantize 0, 1, r2\n"
"    mote_requantize 1, 1, r3\n"
"    mote_requantize 2, 1, r4\n"
"    mote_requantize 3, 1, r5\n"
"    ldr   r12, [sp, #Y_END]\n"
"    strb  r3, [r7, #1]\n"
"    strb  r4, [r7, #2]\n"
"    strb  r5, [r7, #3]\n"
"    strb  r2, [r7], #4\n"
"    adds  r0, #52\n"
"    cmp   r7, r12\n"
"    bne   .Lsingle_block\n"
"    mote_leave\n"
MOTE_ASM_END(mote_dsp_single_row)
);
/* clang-format on */

/* One or two rows whose last block is partial: that block goes through a spare tile. It goes
 * first, because the other results may replace the rows. */
static void ragged_tile(const frame *whole, uint32_t rows, uint32_t rest) {
    void (*const multiply)(const frame *) = rows == 2 ? mote_dsp_row_pairs : mote_dsp_single_row;
    int8_t spare[2][MOTE_GEMM_CHANNELS];
    frame last = *whole;
    last.y = spare[0];
    last.y_stride = last.y_bytes = MOTE_GEMM_CHANNELS;
    last.weights = (const uint8_t *)whole->weights +
                   whole->y_bytes * (whole->depth + MOTE_GEMM_HEADER_BYTES / MOTE_GEMM_CHANNELS);
    multiply(&last);
    if (whole->y_bytes)
        multiply(whole);
    mote_copy_rows(whole->y + whole->y_bytes, (int32_t)whole->y_stride, spare, MOTE_GEMM_CHANNELS,
                   rows, rest);
}

void mote_gemm_s8(const mote_gemm *job, const void *x, void *y, uint32_t rows) {
    const mote_range *range = job->parameters;
    const uint32_t rest = job->channels % MOTE_GEMM_CHANNELS;
    frame f = {y,
               job->y_stride,
               job->channels - rest,
               (uint32_t)mote_shows_negatives(range),
               job->panel,
               job->depth,
               job->weights,
               x,
               job->x_stride,
               rest ? 1 : rows / 2};
    for (uint32_t left = rows, count; left; left -= count) {
        count = left == 1 ? 1 : 2 * f.tiles;
        if (rest)
            ragged_tile(&f, count, rest);
        else if (count == 1)
            mote_dsp_single_row(&f);
        else
            mote_dsp_row_pairs(&f);
        f.x += count * f.x_stride;
        f.y += count * f.y_stride;
    }
    if (mote_is_narrow(range))
        for (uint32_t row = 0; row < rows; row++)
            mote_narrow_range((int8_t *)y + row * job->y_stride, job->channels, range);
}
