/* SITES functions, 16 bytes apart, each with a getpid site of its own. */
    .text
    .globl bench_sites
    .balign 16
bench_sites:
    .rept SITES
    .cfi_startproc
    mov $39, %eax
    syscall
    ret
    .cfi_endproc
    .balign 16
    .endr

    .section .note.GNU-stack, "", @progbits
