/* Arm MPS2 with a Cortex-M3. The model lies in the PSRAM. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4096K
    MODEL (r)  : ORIGIN = 0x21000000, LENGTH = 16384K
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 4096K
}
