/* Reset and faults on any Cortex-M. */
#include "board.h"

#define AIRCR (*(volatile uint32_t *)0xE000ED0C)
#define CCR (*(volatile uint32_t *)0xE000ED14)
#define CPACR (*(volatile uint32_t *)0xE000ED88)

uintptr_t board_semihost(uintptr_t operation, const void *arguments) {
    register uintptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(result) : "r"(block) : "memory");
    return result;
}

void board_reset(void) {
#ifdef __ARM_FP
    CPACR |= 0xFu << 20; /* full access to the FPU */
    __asm__ volatile("dsb\n isb");
#endif
#ifndef __ARM_FEATURE_UNALIGNED
    CCR |= 1u << 3; /* UNALIGN_TRP: a larger core that stands in for an M0 must fault as it does */
#endif
    board_start();
}

void board_restart(void) {
    for (;;)
        AIRCR = 0x05FA0004; /* its key, and SYSRESETREQ */
}

/* The processor has stacked eight words, of which the seventh is where it was. */
__attribute__((naked)) static void fault(void) {
    __asm__("ldr r0, [sp, #24]\n bl runner_fault");
}

__attribute__((section(".start"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {board_stack_top, {board_reset, fault, fault, fault, fault, fault}};
