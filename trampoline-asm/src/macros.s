# Nothing here is visible outside the library, and neither is the Rust that it calls.
.hidden syscomb_on_call, syscomb_on_clone, syscomb_on_lost_thread
.hidden syscomb_on_hook, syscomb_after_hook

.macro label name
.globl \name
.hidden \name
\name:
.endm

.macro routine name
.type \name, @function
label \name
    .cfi_startproc
.endm

.macro end name
label \name\()_end
    .cfi_endproc
.size \name, . - \name
.endm

# r11 = the GS base; rcx = 0 if the library set it. Leaves the flags alone.
.macro load_tag_mismatch
    rdgsbase r11
    lea ecx, [r11 - GS_TAG]
    movzx ecx, cx
.endm

# To and from the aligned xsave area at rsp. Clobber rax and rdx.
.macro save_all_vectors
    xor edx, edx
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov [rsp + 512 + \offset], rdx
    .endr
    mov eax, XSAVE_FEATURES
    xsave64 [rsp]
.endm

.macro restore_all_vectors
    xor edx, edx
    mov eax, XSAVE_FEATURES
    xrstor64 [rsp]
.endm

# Pushes a Context. In: rcx = the gate's frame, which it clobbers.
.macro push_context
    pushfq
    push qword ptr [rcx]
    lea rcx, [rcx + RED_ZONE + 8]
    .irp register, rcx, rcx, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push \register
    .endr
.endm

# Loads the Context at rsp, all but its rcx, rsp and rip.
.macro load_context
    push qword ptr [rsp + CONTEXT_FLAGS]
    popfq
    .set .Loffset, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax
    mov \register, [rsp + .Loffset]
    .set .Loffset, .Loffset + 8
    .endr
.endm

.macro gate_frame
    .cfi_def_cfa rsp, RED_ZONE + 8
    .cfi_offset rip, -(RED_ZONE + 8)
.endm

# Tells unwinders that DWARF register `number` is saved at rbx + offset.
.macro saved_at_rbx number, offset
    .cfi_escape 0x10, \number, 3, 0x73, ((\offset) & 0x7f) | 0x80, (\offset) >> 7
.endm

# Tells unwinders that the caller is the Context at rbx, on whichever stack.
.macro context_frame
    .cfi_escape 0x0f, 4, 0x73, CONTEXT_RSP | 0x80, 0, 0x06
    saved_at_rbx 16, CONTEXT_RIP
    saved_at_rbx 3, CONTEXT_RBX
    saved_at_rbx 6, CONTEXT_RBP
    saved_at_rbx 12, CONTEXT_R12
    saved_at_rbx 13, CONTEXT_R12 + 8
    saved_at_rbx 14, CONTEXT_R12 + 16
    saved_at_rbx 15, CONTEXT_R12 + 24
.endm

# Loads a syscall's number from rdi and its six arguments from [rsi].
.macro load_call
    mov rax, rdi
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov r9, [rsi + 40]
    mov rsi, [rsi + 8]
.endm

.pushsection .text.syscomb_exempt, "ax", @progbits
label syscomb_exempt
.popsection
