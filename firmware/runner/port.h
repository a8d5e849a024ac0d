/* What a board's port.c defines, for the firmware that serves a host over a serial line.
 * Nothing here uses interrupts. */
#ifndef PORT_H
#define PORT_H

#include <stddef.h>
#include <stdint.h>

/* Sets up the clocks, the UART and the counter. Returns the counter's rate in Hz, or 0 for none. */
uint32_t port_start(void);

/* The next byte, or -1 at once if there is none. Bytes may be lost between calls, so after an
 * overrun the UART must go on receiving. */
int port_receive(void);
void port_send(uint8_t byte);

/* Counts up, and wraps at 32 bits. */
uint32_t port_cycles(void);

/* The MODEL region's flash. The size of the sector that starts at an address, or 0 if none does. */
size_t port_sector_bytes(const uint8_t *address);

/* These return when the flash has finished and reads give what it holds. */
void port_erase(const uint8_t *sector);
void port_write(const uint8_t *block, const uint32_t words[8]);

#endif
