/* STM32F405xG. Code has sectors 0 to 5 of its 1 MB of flash, and the model sectors 6 to 11.
 * The 64 KB of core-coupled RAM are not used. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 256K
    MODEL (r)  : ORIGIN = 0x08040000, LENGTH = 768K
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 128K
}
