/* The same for every board, whose memory.ld names FLASH, MODEL and RAM. */
ENTRY(board_reset)

SECTIONS
{
    .text : { KEEP(*(.start)) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : ALIGN(4) {
        board_data = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        board_data_end = .;
    } > RAM AT > FLASH
    board_data_source = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(8) {
        board_bss = .;
        *(.bss .bss.* .sbss .sbss.* COMMON)
        . = ALIGN(8);
        board_bss_end = .;
    } > RAM
    .model : { KEEP(*(.model)) } > MODEL

    board_model = ORIGIN(MODEL);
    board_model_end = ORIGIN(MODEL) + LENGTH(MODEL);
    board_stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
