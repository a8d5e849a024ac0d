/* The server on a board of its own: it speaks over a serial line, and keeps its model in flash. */
#ifndef SERIAL_H
#define SERIAL_H

#include <stddef.h>
#include <stdint.h>

/* The halves of `flash` are the two slots. */
__attribute__((noreturn)) void serial_serve(const uint8_t *flash, size_t flash_bytes, uint32_t *ram,
                                            size_t ram_bytes);

#endif
