/* STM32F405 on its internal 16 MHz oscillator, at 2.7 V or more: USART1 on PA9 (TX) and PA10 (RX)
 * at 115,200 baud, the DWT's cycle counter, and the flash, which has no wait states at this speed.
 */
#include "port.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB2ENR REGISTER(0x40023844)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_PUPDR REGISTER(0x4002000C)
#define GPIOA_AFRH REGISTER(0x40020024)

#define USART_SR REGISTER(0x40011000)
#define USART_DR REGISTER(0x40011004)
#define USART_BRR REGISTER(0x40011008)
#define USART_CR1 REGISTER(0x4001100C)

#define FLASH_KEYR REGISTER(0x40023C04)
#define FLASH_SR REGISTER(0x40023C0C)
#define FLASH_CR REGISTER(0x40023C10)

#define DEMCR REGISTER(0xE000EDFC)
#define DWT_CTRL REGISTER(0xE0001000)
#define DWT_CYCCNT REGISTER(0xE0001004)

enum { CLOCK_HZ = 16000000, BAUD = 115200 };
enum { GPIOAEN = 1 << 0, USART1EN = 1 << 4, ALTERNATE = 2, PULL_UP = 1, AF_USART1 = 7 };
enum { ORE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7, RE = 1 << 2, TE = 1 << 3, UE = 1 << 13 };
enum { TRCENA = 1 << 24, CYCCNTENA = 1 << 0 };
enum { PG = 1 << 0, SER = 1 << 1, SNB_SHIFT = 3, PSIZE_32 = 2 << 8, STRT = 1 << 16, LOCK_BIT = 31 };
enum { BSY = 1 << 16, FLASH_FLAGS = 0xF3, FLASH_BASE = 0x08000000, SECTORS = 12 };

uint32_t port_start(void) {
    RCC_AHB1ENR |= GPIOAEN;
    RCC_APB2ENR |= USART1EN;
    (void)RCC_APB2ENR; /* a peripheral's clock takes a moment to arrive */
    GPIOA_AFRH |= AF_USART1 << 4 * (9 - 8) | AF_USART1 << 4 * (10 - 8);
    GPIOA_PUPDR |= PULL_UP << 2 * 10;
    GPIOA_MODER |= ALTERNATE << 2 * 9 | ALTERNATE << 2 * 10;
    USART_BRR = (CLOCK_HZ + BAUD / 2) / BAUD;
    USART_CR1 = UE | TE | RE;
    DEMCR |= TRCENA;
    DWT_CTRL |= CYCCNTENA;
    return DWT_CTRL & CYCCNTENA ? CLOCK_HZ : 0; /* QEMU has no DWT */
}

/* Reading the status and then the data also clears an overrun. */
int port_receive(void) {
    return USART_SR & (RXNE | ORE) ? (uint8_t)USART_DR : -1;
}

void port_send(uint8_t byte) {
    while (!(USART_SR & TXE))
        ;
    USART_DR = byte;
}

uint32_t port_cycles(void) {
    return DWT_CYCCNT;
}

static size_t size_of_sector(uint32_t number) {
    return (number < 4 ? 16 : number == 4 ? 64 : 128) * 1024;
}

/* The sector that starts at an address, or SECTORS. */
static uint32_t sector_at(const uint8_t *address) {
    uint32_t number = 0;
    for (uintptr_t start = FLASH_BASE; number < SECTORS && start != (uintptr_t)address; number++)
        start += size_of_sector(number);
    return number;
}

size_t port_sector_bytes(const uint8_t *address) {
    return sector_at(address) < SECTORS ? size_of_sector(sector_at(address)) : 0;
}

static void unlock_flash(uint32_t operation) {
    if (FLASH_CR >> LOCK_BIT) {
        FLASH_KEYR = 0x45670123;
        FLASH_KEYR = 0xCDEF89AB;
    }
    FLASH_SR = FLASH_FLAGS;
    FLASH_CR = PSIZE_32 | operation;
}

static void flash_store(volatile uint32_t *to, uint32_t word) {
    *to = word;
    __asm__ volatile("dsb" ::: "memory");
    while (FLASH_SR & BSY)
        ;
}

void port_erase(const uint8_t *sector) {
    unlock_flash(SER | sector_at(sector) << SNB_SHIFT);
    flash_store(&FLASH_CR, FLASH_CR | STRT);
    FLASH_CR = 1u << LOCK_BIT;
}

void port_write(const uint8_t *block, const uint32_t words[8]) {
    unlock_flash(PG);
    for (int i = 0; i < 8; i++)
        flash_store(&REGISTER((uintptr_t)block + 4 * i), words[i]);
    FLASH_CR = 1u << LOCK_BIT;
}
