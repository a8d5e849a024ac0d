/* Arm MPS3 with a Cortex-M55. The model lies in the DDR. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    MODEL (r)  : ORIGIN = 0x60000000, LENGTH = 16384K
    RAM (rw)   : ORIGIN = 0x21000000, LENGTH = 4096K
}
