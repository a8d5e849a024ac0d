/* libFuzzer on the serial server. The input is a script of steps: a kind, a length, and so many
 * bytes. Those go on the line as they are, or in a sound frame, so that they reach the requests. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "flash.h"
#include "port.h"
#include "serial.h"

enum { RAW, HELLO, NEXT, REPEAT, KINDS };

static const uint8_t *script, *script_end;
static uint8_t line[2 * (5 + 255 + 4) + 2];
static size_t taken, count, silence;
static uint32_t number;
static jmp_buf finished;

__attribute__((no_sanitize("coverage"))) static void frame(uint8_t kind, const uint8_t *payload,
                                                           size_t bytes) {
    uint8_t plain[5 + 255 + 4] = {kind};
    memcpy(plain + 1, &number, 4);
    memcpy(plain + 5, payload, bytes);
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * (5 + bytes); bit++)
        crc = crc >> 1 ^ ((crc ^ plain[bit / 8] >> bit % 8) & 1) * 0xEDB88320;
    crc = ~crc;
    memcpy(plain + 5 + bytes, &crc, 4);
    line[count++] = 0xC0;
    for (const uint8_t *at = plain; at < plain + 9 + bytes; at++) {
        if (*at == 0xC0 || *at == 0xDB)
            line[count++] = 0xDB;
        line[count++] = *at == 0xC0 ? 0xDC : *at == 0xDB ? 0xDD : *at;
    }
    line[count++] = 0xC0;
}

static void take_step(void) {
    if (script_end - script < 2 || script_end - script - 2 < script[1])
        longjmp(finished, 1);
    const uint8_t kind = script[0] % KINDS, bytes = script[1], *data = script + 2;
    silence = script[0] / KINDS;
    script = data + bytes;
    taken = count = 0;
    number += kind == HELLO || kind == NEXT;
    if (kind == RAW)
        memcpy(line, data, count = bytes);
    else
        frame(kind == HELLO ? 1 : 2, data, bytes);
}

int port_receive(void) {
    if (taken < count)
        return line[taken++];
    if (silence)
        silence--;
    else
        take_step();
    return -1;
}

void port_send(uint8_t byte) {
    (void)byte;
}

uint32_t port_start(void) {
    return 0;
}

uint32_t port_cycles(void) {
    return 0;
}

void cut_power(void) {
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    static flash_model model;
    static uint32_t ram[RAM_BYTES / 4] __attribute__((aligned(8)));
    flash = memset(&model, 0, sizeof model);
    script = data, script_end = data + bytes;
    taken = count = silence = number = 0;
    if (!setjmp(finished))
        serial_serve(flash->bytes, FLASH_BYTES, ram, sizeof ram);
    return 0;
}
