/* Start-up and a console through semihosting, for any board. */
#include "board.h"

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT_EXTENDED = 0x20 };
enum { OPEN_READ = 0, OPEN_WRITE = 4, APPLICATION_EXIT = 0x20026 };

static uintptr_t input, output;

static uintptr_t call(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
    const uintptr_t arguments[] = {a, b, c};
    return board_semihost(operation, arguments);
}

/* Each call returns how many bytes are left. No progress means that the host has gone. */
static void transfer(uintptr_t operation, uintptr_t handle, uintptr_t at, size_t bytes) {
    while (bytes) {
        size_t left = call(operation, handle, at, bytes);
        if (left >= bytes)
            board_exit(0);
        at += bytes - left;
        bytes = left;
    }
}

void board_read(void *to, size_t bytes) {
    transfer(SYS_READ, input, (uintptr_t)to, bytes);
}

void board_write(const void *from, size_t bytes) {
    transfer(SYS_WRITE, output, (uintptr_t)from, bytes);
}

void board_exit(int code) {
    for (;;)
        call(SYS_EXIT_EXTENDED, APPLICATION_EXIT, (uintptr_t)code, 0);
}

void board_start(void) {
    board_fill_ram();
    input = call(SYS_OPEN, (uintptr_t)":tt", OPEN_READ, 3);
    output = call(SYS_OPEN, (uintptr_t)":tt", OPEN_WRITE, 3);
    board_exit(main());
}
