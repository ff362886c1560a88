# The way to the hook and back. The hook runs as the program's code does, so its
# own syscalls come through the gate, but on a stack of its own.
#
# A signal that finds a thread on that stack waits, and sets `signal_pending_in_hook`.

# In the xsave area, in which a light save uses only the room of those registers.
.set DEFAULT_CONTROL_WORD, 0x37f
.set DEFAULT_MXCSR, 0x1f80
.set MXCSR_FLAGS, 0x3f
.set X87_STATUS, 2
.set SAVED_MXCSR, 24
.set SAVED_YMM0, 416
.set SAVED_MASKS, 1088
.set SAVED_ZMM16, 1664
.set SCRATCH, 472

.set PC_RELATIVE_32, 0x1b
.set URC_FATAL_PHASE1_ERROR, 3

# Jumps unless the x87 unit's control and status words are as after `fninit`. Clobbers ax.
.macro unless_x87_is_initial target
    fnstcw [rsp + SCRATCH]
    cmp word ptr [rsp + SCRATCH], DEFAULT_CONTROL_WORD
    jne \target
    fnstsw ax
    test ax, ax
    jnz \target
.endm

# libc's string functions leave zmm16 to zmm31 and the mask registers in use.
.macro move_avx512 direction
    cmp byte ptr [rip + {has_avx512}], 0
    je 9f
    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \direction vmovaps, zmm\n, SAVED_ZMM16+64*(\n-16)
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    \direction kmovq, k\n, SAVED_MASKS+8*\n
    .endr
9:
.endm

.macro to_area instruction, register, offset
    \instruction [rsp + \offset], \register
.endm

.macro from_area instruction, register, offset
    \instruction \register, [rsp + \offset]
.endm

.macro call_rust_for_hook
    mov rdi, r12
    mov rsi, rbx
    lea rdx, [rbx - EXCHANGE_SIZE]
    call syscomb_on_hook
.endm

.pushsection .text.syscomb, "ax", @progbits
.p2align 6
# In:       the program's registers and the gate's frame; rcx = the top of the hook's
#           stack; r11 = the thread.
# Out:      to the gate's `syscall` as it came, or to `syscomb_after_hook` in Rust.
# Stack:    the hook's: a Context, an Exchange, an xsave area, then the hook's frames.
routine syscomb_to_hook
    .cfi_signal_frame
    .cfi_personality PC_RELATIVE_32, syscomb_stop_unwinding
    .cfi_undefined rip
    xchg rcx, rsp
    push_context
    mov r12, r11
    cld

    # In: rsp = the program's Context, r12 = the thread. Rust sends a thread here too.
label syscomb_to_hook_framed
    mov rbx, rsp
    context_frame
    push 0
    push 0
    .irp offset, CONTEXT_R9, CONTEXT_R8, CONTEXT_R10, CONTEXT_RDX, CONTEXT_RSI, CONTEXT_RDI
    push qword ptr [rbx + \offset]
    .endr
    mov qword ptr [r12 + CORE_HOOK_STACK + GS_SKEW], 0
    # Rust may use vector registers, so a plain hook is called from here.
    .irp span, SHORTCUT_SPANS, SHORTCUT_SPANS+16
    mov rax, [rbx + CONTEXT_RIP]
    sub rax, [rip + {shortcut} + \span]
    cmp rax, [rip + {shortcut} + \span + 8]
    jb .Lhook_saves_vectors
    .endr
    mov rax, [rip + {shortcut} + SHORTCUT_FUNCTION]
    test rax, rax
    jz .Lhook_saves_vectors
    movsxd rdi, dword ptr [rbx + CONTEXT_RAX]
    mov rsi, rsp
    lea rdx, [rsp + EXCHANGE_RESULT]
    call rax
    mov edx, eax

    # In: edx = what the hook returned.
.Lhook_restored:
    lea rax, [rbx + CONTEXT_SIZE]
    mov [r12 + CORE_HOOK_STACK + GS_SKEW], rax
    mov [rbx - EXCHANGE_SIZE + EXCHANGE_HAS_ANSWERED], edx
    mov edx, edx
    or dl, [r12 + CORE_HOOK_NEEDS_RUST + GS_SKEW]
    .set .Largument, -EXCHANGE_SIZE
    .irp offset, CONTEXT_RDI, CONTEXT_RSI, CONTEXT_RDX, CONTEXT_R10, CONTEXT_R8, CONTEXT_R9
    mov rax, [rbx + .Largument]
    xor rax, [rbx + \offset]
    or rdx, rax
    .set .Largument, .Largument + 8
    .endr
    jnz syscomb_from_hook_to_rust

    # A signal that comes from here on sends the thread to Rust after all.
label syscomb_from_hook
    cmp byte ptr [r12 + CORE_SIGNAL_PENDING_IN_HOOK + GS_SKEW], 0
    jne syscomb_from_hook_to_rust
    mov rsp, rbx
    .cfi_undefined rip
    load_context
    mov rsp, [rsp + CONTEXT_RSP]
    lea rsp, [rsp - RED_ZONE - 8]
    jmp syscomb_gate_instruction

    # In: r12 = the thread, and the program's vector state.
label syscomb_from_hook_to_rust
    lea r13, [rip + syscomb_after_hook]
    lea rsp, [r12 - CONTEXT_SIZE]
    jmp .Lsave_vectors

    context_frame
.Lhook_saves_vectors:
    sub rsp, XSAVE_SIZE
    and rsp, -64
    # xsave costs more than a whole getpid, and asking the processor what is in use
    # a fifth of one. So, but for AVX-512, this looks for itself whether only xmm registers are.
    cmp byte ptr [rip + {may_save_lightly}], 0
    je .Lhook_saves_all
    cmp byte ptr [rip + {has_avx512}], 0
    je 2f
    mov ecx, 1
    xgetbv
    test al, ZMM_IN_USE
    jnz .Lhook_saves_all
2:  stmxcsr [rsp + SAVED_MXCSR]
    mov eax, [rsp + SAVED_MXCSR]
    and eax, ~MXCSR_FLAGS
    cmp eax, DEFAULT_MXCSR
    jne .Lhook_saves_all
    unless_x87_is_initial .Lhook_saves_all
    # An empty stack and a full one have the same status word. The kind of the top
    # tells them apart; a comparison then clears the bits that it was told in.
    fxam
    fnstsw ax
    and ah, 0x45
    cmp ah, 0x41
    jne .Lhook_saves_full_x87
    fld1
    ftst
    fstp st(0)
    vmovaps [rsp + SAVED_YMM0], ymm0
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovaps [rsp + SAVED_XMM + 16 * \n], xmm\n
    vorps ymm0, ymm0, ymm\n
    .endr
    vextractf128 xmm0, ymm0, 1
    vptest xmm0, xmm0
    jnz .Lhook_saves_upper_halves
    vzeroupper
    move_avx512 to_area

    call_rust_for_hook
    mov edx, eax
    unless_x87_is_initial .Lhook_used_x87
.Lhook_restores_lightly:
    move_avx512 from_area
    vzeroupper
    ldmxcsr [rsp + SAVED_MXCSR]
    movaps xmm0, [rsp + SAVED_YMM0]
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\n, [rsp + SAVED_XMM + 16 * \n]
    .endr
    jmp .Lhook_restored

.Lhook_used_x87:
    fninit
    jmp .Lhook_restores_lightly
.Lhook_saves_full_x87:
    save_all_vectors
    mov word ptr [rsp + X87_STATUS], 0
    jmp 1f
.Lhook_saves_upper_halves:
    vmovaps ymm0, [rsp + SAVED_YMM0]
.Lhook_saves_all:
    save_all_vectors
    # The hook starts with the state that the C calling convention promises.
1:  fninit
    mov dword ptr [rsp + SCRATCH], DEFAULT_MXCSR
    ldmxcsr [rsp + SCRATCH]
    call_rust_for_hook
    mov ecx, eax
    restore_all_vectors
    mov edx, ecx
    jmp .Lhook_restored
end syscomb_to_hook

# A personality routine. A backtrace goes on into the program, but an exception must not:
# the program would catch it with the hook's thread pointer.
routine syscomb_stop_unwinding
    mov eax, URC_FATAL_PHASE1_ERROR
    ret
end syscomb_stop_unwinding
.popsection
