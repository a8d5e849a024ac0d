#include "helium.h"

void mote_add_s8(int8_t *y, const uint8_t *a, const uint8_t *b, uint32_t count,
                 const mote_add_tables *tables) {
    const mote_range *range = &tables->range;
    /* clang-format off */
    __asm__ volatile(
        "  .irp constant, q2, q3, q5\n" /* zero point, low, high */
        "    ldr     lr, [%[range]], #4\n"
        "    vdup.32 \\constant, lr\n"
        "  .endr\n"
        "    wlstp.32 lr, %[count], 2f\n"
        "1:  vldrb.u32 q1, [%[a]], #4\n"
        "    vldrw.32 q0, [%[first], q1, uxtw #2]\n"
        "    vldrb.u32 q4, [%[b]], #4\n"
        "    vldrw.32 q1, [%[second], q4, uxtw #2]\n"
        "    vhadd.s32 q0, q0, q1\n"
        "    vqrdmulh.s32 q0, q0, %[multiplier]\n"
        "    vqdmlah.s32 q0, q0, %[one]\n"
        "    vrshl.s32 q0, %[shift]\n"
        "    vadd.i32 q0, q0, q2\n"
        "    vmax.s32 q0, q0, q3\n"
        "    vmin.s32 q0, q0, q5\n"
        "    vstrb.32 q0, [%[y]], #4\n"
        "    letp    lr, 1b\n"
        "2:\n"
        : [y] "+&l"(y), [a] "+&l"(a), [b] "+&l"(b), [range] "+&r"(range)
        : [count] "r"(count), [first] "r"(tables->a), [second] "r"(tables->b),
          [multiplier] "r"(tables->scale.multiplier), [shift] "r"(tables->scale.shift), [one] "r"(1)
        : MOTE_LOOP_CLOBBERS, "q4", "q5");
    /* clang-format on */
}
