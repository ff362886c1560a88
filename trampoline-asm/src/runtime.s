# The way into Rust and out again. A thread is never in here twice: signals that
# arrive meanwhile wait, and are delivered on the way out.

# In the xsave area. The processor leaves the bytes from IS_LIGHT to the header alone.
.set SAVED_XMM, 160
.set IS_LIGHT, 464
# In what xgetbv tells: the upper halves of ymm0 to ymm15, and of zmm0 to zmm15.
.set YMM_IN_USE, 0x04
.set ZMM_IN_USE, 0x40

.pushsection .text.syscomb, "ax", @progbits

# In:       the program's registers; rcx = the gate's frame; r11 = the GS base;
#           rsp = the top of the stack to use.
# Out:      the Context as Rust left it, with rcx = rip.
# Stack:    a Context, the xsave area, then Rust's frames.
routine syscomb_save
    .cfi_signal_frame
    .cfi_undefined rip
    push_context
    lea r12, [r11 - GS_SKEW]
    lea r13, [rip + syscomb_on_call]

    # In: rsp = the Context, r12 = the thread, r13 = what to call with both.
.Lsave_vectors:
    mov rbx, rsp
    context_frame
    cld
    sub rsp, XSAVE_SIZE
    and rsp, -64
    # While those upper halves are clear, as they nearly always are, sixteen moves save
    # all that Rust can change, at a tenth of xsave's cost. It does no arithmetic in
    # floating point, and the library has no instruction of AVX-512.
    cmp byte ptr [rip + {may_save_lightly}], 0
    je 1f
    mov ecx, 1
    xgetbv
    test al, YMM_IN_USE | ZMM_IN_USE
    jnz 1f
    mov byte ptr [rsp + IS_LIGHT], 1
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps [rsp + SAVED_XMM + 16 * \n], xmm\n
    .endr
    jmp 2f
1:  mov byte ptr [rsp + IS_LIGHT], 0
    save_all_vectors
2:  mov rdi, r12
    mov rsi, rbx
    call r13

.Lleave:
    cmp byte ptr [rsp + IS_LIGHT], 0
    jne 3f
    restore_all_vectors
    jmp syscomb_leaving
3:  vzeroupper
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\n, [rsp + SAVED_XMM + 16 * \n]
    .endr
    # From here on the Context is final, and a signal may finish the job.
label syscomb_leaving
    cmp byte ptr [r12 + CORE_SIGNAL_PENDING + GS_SKEW], 0
    jne syscomb_delivery
    mov rsp, rbx
    .cfi_undefined rip
    load_context
    mov rcx, [rsp + CONTEXT_RIP]
    mov rsp, [rsp + CONTEXT_RSP]
    jmp rcx

    # Traps, so that the kernel builds the frame for a signal that has waited.
label syscomb_delivery
    mov eax, -1
    syscall
    ud2
end syscomb_save

# Leaves a signal handler for the runtime stack without rt_sigreturn.
#
# In:       rdi = the thread, rsi = its Context, rdx = the function to call with both,
#           rcx = the xsave image to load first (or 0), r8 = that image's features.
# Out:      never returns.
routine syscomb_resume
    .cfi_undefined rip
    mov r12, rdi
    mov r13, rdx
    jrcxz 1f
    mov eax, r8d
    mov rdx, r8
    shr rdx, 32
    xrstor64 [rcx]
1:  mov rsp, rsi
    jmp .Lsave_vectors
end syscomb_resume

# Where a new task goes once `syscomb_clone` has made it.
#
# In:       r12 = its thread, whose Context and xsave area are filled in;
#           rsp = as the kernel set it.
routine syscomb_child
    .cfi_undefined rip
    mov rdx, rsp
    lea rbx, [r12 - CONTEXT_SIZE]
    lea rsp, [rbx - XSAVE_SIZE]
    and rsp, -64
    mov rdi, r12
    mov rsi, rbx
    call syscomb_on_clone
    jmp .Lleave
end syscomb_child
.popsection
