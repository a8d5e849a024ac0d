/* Memory in which a stray read faults as a stray write does: by mprotect, or by the MPU. */
#define _DEFAULT_SOURCE
#include "fuzz.h"

enum { SPACING = 1 << 19 };

#ifdef __linux__

#include <sys/mman.h>

uint8_t *guarded_area(int region) {
    static uint8_t *reserved;
    if (!reserved) {
        reserved = mmap(NULL, 4 * SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 0; i < MOTE_REGIONS; i++)
            mprotect(guarded_area(i), REGION_BYTES, PROT_READ | PROT_WRITE);
    }
    return reserved + (region + 1) * SPACING;
}

void set_guards(bool up) {
    mprotect(guarded_area(MOTE_IMAGE), REGION_BYTES, up ? PROT_READ : PROT_READ | PROT_WRITE);
}

uint32_t deepest_stack(void) {
    return 0;
}

#else

#include "board.h"

#define MPU ((volatile struct { uint32_t type, control, number, base, rest; } *)0xE000ED90)

enum { CODE_BYTES = 1 << 19, DATA_BYTES = 1 << 16, STACK_BYTES = 1 << 14, PAINT = 0x6D6F7465 };

static uintptr_t ram_start(void) {
    return (uintptr_t)board_bss_end & -(uintptr_t)SPACING;
}

uint8_t *guarded_area(int region) {
    return (uint8_t *)(ram_start() + (uintptr_t)(region + 1) * SPACING);
}

/* `bytes` is a power of two, to which `start` is aligned. */
static void allow(uint32_t number, uintptr_t start, uint32_t bytes, bool writes) {
    MPU->number = number;
#if __ARM_ARCH >= 8
    MPU->base = start | (writes ? 0 : 2u << 1);
    MPU->rest = (start + bytes - 32) | 1;
#else
    MPU->base = start;
    MPU->rest = (writes ? 3u : 6u) << 24 | (uint32_t)(__builtin_ctz(bytes) - 1) << 1 | 1;
#endif
}

static volatile uint32_t *stack_bottom(void) {
    return (uint32_t *)((uintptr_t)board_stack_top - STACK_BYTES);
}

uint32_t deepest_stack(void) {
    volatile uint32_t *word = stack_bottom();
    while (*word == PAINT)
        word++;
    return (uintptr_t)board_stack_top - (uintptr_t)word;
}

/* Whatever is not allowed here faults. */
void set_guards(bool up) {
    static bool is_mapped;
    if (!is_mapped) {
        for (int region = 0; region < MOTE_REGIONS; region++)
            allow((uint32_t)region, (uintptr_t)guarded_area(region), REGION_BYTES, region);
        allow(3, 0, CODE_BYTES, false);
        allow(4, ram_start(), DATA_BYTES, true);
        allow(5, (uintptr_t)stack_bottom(), STACK_BYTES, true);
        for (uint32_t i = 0; i < (STACK_BYTES - 512) / 4; i++)
            stack_bottom()[i] = PAINT;
        is_mapped = true;
    }
    MPU->control = up;
    __asm__ volatile("dsb\n isb" : : : "memory");
}

#endif
