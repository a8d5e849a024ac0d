/* Arm MPS2 with a Cortex-M33, at its secure addresses. The model lies in the PSRAM. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x10000000, LENGTH = 4096K
    MODEL (r)  : ORIGIN = 0x80000000, LENGTH = 16384K
    RAM (rw)   : ORIGIN = 0x38000000, LENGTH = 4096K
}
