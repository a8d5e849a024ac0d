/* QEMU's generic RISC-V machine, whose DRAM stands in for all three. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 4096K
    MODEL (r)  : ORIGIN = 0x81000000, LENGTH = 16384K
    RAM (rw)   : ORIGIN = 0x80400000, LENGTH = 8192K
}
