/* The serial server as a process. Its UART is stdin and stdout, and its flash is the file that its
 * argument names. Each power-up is a new child, so nothing but the flash survives a cut. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "flash.h"
#include "port.h"
#include "serial.h"

enum { POWER_CUT = 42 };

static uint8_t received[4096], unsent[4096];
static size_t taken, count, unsent_count;

void cut_power(void) {
    _exit(POWER_CUT);
}

uint32_t port_start(void) {
    return 1000000;
}

static void fill(int milliseconds) {
    if (taken == count && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) > 0) {
        const ssize_t got = read(STDIN_FILENO, received, sizeof received);
        if (got <= 0)
            _exit(0);
        taken = 0, count = (size_t)got;
    }
}

/* The server looks here between instructions, so each takes a millisecond. */
int port_receive(void) {
    if (unsent_count && write(STDOUT_FILENO, unsent, unsent_count) < 0)
        _exit(0);
    unsent_count = 0;
    fill(1);
    return taken < count ? received[taken++] : -1;
}

void port_send(uint8_t byte) {
    unsent[unsent_count++] = byte;
}

/* Called around each instruction. Meanwhile the UART overruns, and keeps only one byte. */
uint32_t port_cycles(void) {
    static uint32_t cycles = UINT32_MAX - 2500;
    fill(0);
    count = taken < count ? taken + 1 : count;
    return cycles += 1000;
}

int main(int argument_count, char **arguments) {
    const int file = open(arguments[argument_count - 1], O_RDWR);
    flash = mmap(NULL, sizeof *flash, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int status;
    do {
        if (!fork())
            serial_serve(flash->bytes, FLASH_BYTES, malloc(RAM_BYTES), RAM_BYTES);
        wait(&status);
    } while (WIFEXITED(status) && WEXITSTATUS(status) == POWER_CUT);
    return 1;
}
