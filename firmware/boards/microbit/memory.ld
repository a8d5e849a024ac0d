/* BBC micro:bit, an nRF51822 with a Cortex-M0. Code and model share its 256 KB of flash. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 128K
    MODEL (r)  : ORIGIN = 0x00020000, LENGTH = 128K
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 16K
}
