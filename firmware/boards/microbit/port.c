/* BBC micro:bit (nRF51822): the UART to its USB port at 115,200 baud, TIMER0 and the NVMC. */
#include "port.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define CLOCK_START_CRYSTAL REGISTER(0x40000000)
#define CLOCK_CRYSTAL_STARTED REGISTER(0x40000100)

#define UART_STARTRX REGISTER(0x40002000)
#define UART_STARTTX REGISTER(0x40002008)
#define UART_RXDRDY REGISTER(0x40002108)
#define UART_TXDRDY REGISTER(0x4000211C)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_PSELTXD REGISTER(0x4000250C)
#define UART_PSELRXD REGISTER(0x40002514)
#define UART_RXD REGISTER(0x40002518)
#define UART_TXD REGISTER(0x4000251C)
#define UART_BAUDRATE REGISTER(0x40002524)

#define TIMER_START REGISTER(0x40008000)
#define TIMER_CAPTURE REGISTER(0x40008040)
#define TIMER_BITMODE REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CC REGISTER(0x40008540)

#define NVMC_READY REGISTER(0x4001E400)
#define NVMC_CONFIG REGISTER(0x4001E504)
#define NVMC_ERASEPAGE REGISTER(0x4001E508)

#define GPIO_OUTSET REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))

enum { TX_PIN = 24, RX_PIN = 25, PIN_INPUT = 0, PIN_OUTPUT = 3 };
enum { UART_ON = 4, BAUD_115200 = 0x01D7E000, TIMER_32_BITS = 3 };
enum { READ_ONLY, WRITABLE, ERASABLE, PAGE_BYTES = 1024 };

uint32_t port_start(void) {
    CLOCK_START_CRYSTAL = 1;
    while (!CLOCK_CRYSTAL_STARTED)
        ;
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = PIN_OUTPUT;
    GPIO_PIN_CNF(RX_PIN) = PIN_INPUT;
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    UART_BAUDRATE = BAUD_115200;
    UART_ENABLE = UART_ON;
    UART_STARTRX = 1;
    UART_STARTTX = 1;
    /* A Cortex-M0 has no cycle counter, but this timer runs on the processor's clock. */
    TIMER_BITMODE = TIMER_32_BITS;
    TIMER_PRESCALER = 0;
    TIMER_START = 1;
    return 16000000;
}

int port_receive(void) {
    if (!UART_RXDRDY)
        return -1;
    UART_RXDRDY = 0;
    return (uint8_t)UART_RXD;
}

void port_send(uint8_t byte) {
    UART_TXDRDY = 0;
    UART_TXD = byte;
    while (!UART_TXDRDY)
        ;
}

uint32_t port_cycles(void) {
    TIMER_CAPTURE = 1;
    return TIMER_CC;
}

static void flash_store(volatile uint32_t *to, uint32_t word) {
    *to = word;
    while (!NVMC_READY)
        ;
}

size_t port_sector_bytes(const uint8_t *address) {
    return (uintptr_t)address % PAGE_BYTES ? 0 : PAGE_BYTES;
}

void port_erase(const uint8_t *sector) {
    flash_store(&NVMC_CONFIG, ERASABLE);
    flash_store(&NVMC_ERASEPAGE, (uintptr_t)sector);
    flash_store(&NVMC_CONFIG, READ_ONLY);
}

void port_write(const uint8_t *block, const uint32_t words[8]) {
    flash_store(&NVMC_CONFIG, WRITABLE);
    for (int i = 0; i < 8; i++)
        flash_store(&REGISTER((uintptr_t)block + 4 * i), words[i]);
    flash_store(&NVMC_CONFIG, READ_ONLY);
}
