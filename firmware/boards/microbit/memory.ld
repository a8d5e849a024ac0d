/* BBC micro:bit, an nRF51822 with a Cortex-M0. Code and model share its 256 KB of flash. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 96K
    MODEL (r)  : ORIGIN = 0x00018000, LENGTH = 160K
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 16K
}
