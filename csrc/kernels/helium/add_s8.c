#include "helium.h"

void mote_add_s8(int8_t *y, const uint8_t *a, const uint8_t *b, uint32_t count,
                 const mote_add_tables *tables) {
    /* clang-format off */
    __asm__ volatile(
        "    vdup.32 q2, %[low]\n"
        "    vdup.32 q3, %[high]\n"
        "    wlstp.32 lr, %[count], 2f\n"
        "1:  vldrb.u32 q1, [%[a]], #4\n"
        "    vldrw.32 q0, [%[first], q1, uxtw #2]\n"
        "    vldrb.u32 q4, [%[b]], #4\n"
        "    vldrw.32 q1, [%[second], q4, uxtw #2]\n"
        "    vhadd.s32 q0, q0, q1\n"
        "    vqrdmulh.s32 q0, q0, %[multiplier]\n"
        "    vqdmlah.s32 q0, q0, %[one]\n"
        "    vrshl.s32 q0, %[shift]\n"
        "    vadd.i32 q0, q0, %[zero_point]\n"
        "    vmax.s32 q0, q0, q2\n"
        "    vmin.s32 q0, q0, q3\n"
        "    vstrb.32 q0, [%[y]], #4\n"
        "    letp    lr, 1b\n"
        "2:\n"
        : [y] "+l"(y), [a] "+l"(a), [b] "+l"(b)
        : [count] "r"(count), [first] "r"(tables->a), [second] "r"(tables->b),
          [multiplier] "r"(tables->scale.multiplier), [shift] "r"(tables->scale.shift),
          [one] "r"(1), [zero_point] "r"(tables->range.zero_point),
          [low] "r"(tables->range.low), [high] "r"(tables->range.high)
        : MOTE_LOOP_CLOBBERS, "q4");
    /* clang-format on */
}
