/* What a runner needs from its board: memory, a byte stream to the host, and a way to stop. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

/* From sections.ld. The RAM from board_bss_end up is free, and the stack grows down into it. */
extern uint32_t board_bss_end[], board_stack_top[];
extern const uint8_t board_model[], board_model_end[];

void board_read(void *to, size_t bytes);
void board_write(const void *from, size_t bytes);
__attribute__((noreturn)) void board_exit(int code);

/* ---- Between the start-up code and the rest ---- */

/* Sets up memory and the stream, runs main, and exits. */
__attribute__((noreturn)) void board_start(void);

/* A call to the debugger or emulator, by Arm's semihosting convention. */
uintptr_t board_semihost(uintptr_t operation, const void *arguments);

/* The runner says, in its own way, that the processor faulted at an address. */
__attribute__((noreturn)) void runner_fault(uint32_t address);

int main(void);

#endif
