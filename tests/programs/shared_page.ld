ENTRY(_start)
PHDRS { text PT_LOAD FILEHDR PHDRS FLAGS(5); data PT_LOAD FLAGS(6); frames PT_GNU_EH_FRAME; }
SECTIONS {
    . = 0x400000 + SIZEOF_HEADERS;
    .text : { *(.text*) } :text
    .eh_frame_hdr : { *(.eh_frame_hdr) } :text :frames
    .eh_frame : { *(.eh_frame) } :text
    .rodata : { *(.rodata*) } :text
    .data : { *(.data*) } :data
    /DISCARD/ : { *(.note*) }
}
