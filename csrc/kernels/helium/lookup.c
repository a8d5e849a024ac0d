#include "helium.h"

void mote_lookup_bytes(uint8_t *y, const uint8_t *x, const uint8_t *table, uint32_t count) {
    /* clang-format off */
    __asm__ volatile(
        "    wlstp.8 lr, %[count], 2f\n"
        "1:  vldrb.8 q0, [%[x]], #16\n"
        "    vldrb.8 q1, [%[table], q0]\n"
        "    vstrb.8 q1, [%[y]], #16\n"
        "    letp    lr, 1b\n"
        "2:\n"
        : [y] "+&r"(y), [x] "+&r"(x)
        : [table] "r"(table), [count] "r"(count)
        : MOTE_LOOP_CLOBBERS);
    /* clang-format on */
}
