/* A Linux process as a board: the stream is stdin and stdout, and the memories are static. */
#define _XOPEN_SOURCE 700
#include "board.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define TEXT(number) #number
#define REGION(bytes) ".skip " TEXT(bytes) "\n"

/* clang-format off */
__asm__(
".pushsection .bss\n"
".balign 64\n"
".global board_model, board_model_end, board_bss_end, board_stack_top\n"
"board_model:\n" REGION(MOTE_REGION_BYTES) "board_model_end:\n"
"board_bss_end:\n" REGION(MOTE_REGION_BYTES) "board_stack_top:\n"
".popsection\n");
/* clang-format on */

/* Returns how many bytes are left unread. */
static size_t read_all(int file, uint8_t *to, size_t bytes) {
    for (ssize_t done; bytes && (done = read(file, to, bytes)) > 0; to += done)
        bytes -= (size_t)done;
    return bytes;
}

/* A stream that ends means that the host has gone. */
void board_read(void *to, size_t bytes) {
    if (read_all(STDIN_FILENO, to, bytes))
        board_exit(0);
}

void board_write(const void *from, size_t bytes) {
    for (size_t at = 0; at < bytes;) {
        const ssize_t done = write(STDOUT_FILENO, (const uint8_t *)from + at, bytes - at);
        if (done <= 0)
            board_exit(0);
        at += (size_t)done;
    }
}

void board_exit(int code) {
    _exit(code);
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    runner_fault((uint32_t)(uintptr_t)info->si_addr);
}

/* The process's argument, if it has one, is a file to load as board_model. */
__attribute__((constructor)) static void start(int count, char **arguments) {
    const struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &fault, NULL);
    sigaction(SIGBUS, &fault, NULL);
    sigaction(SIGILL, &fault, NULL);
    if (count > 1)
        read_all(open(arguments[1], O_RDONLY), (uint8_t *)(uintptr_t)board_model,
                 MOTE_REGION_BYTES);
}
