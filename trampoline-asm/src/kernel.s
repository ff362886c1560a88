# The library's own ways into the kernel. With the gate they make up the range
# that Syscall User Dispatch lets through. Unless they say otherwise, they follow the C
# calling convention.

.pushsection .text.syscomb_exempt, "ax", @progbits

# In: rdi = the number, rsi = six arguments. Out: rax.
routine syscomb_syscall
    load_call
    syscall
    ret
end syscomb_syscall

# A call made for the program, which must not start, or restart, once a signal waits.
#
# In:       rdi = the number, rsi = six arguments, rdx = the signal_pending byte;
#           r15 = where to go on, since a `ret` after a syscall is mispredicted.
# Out:      rax, and rdx = 1 if the call is yet to be made.
# Clobbers: rcx, rsi, rdi and r8 to r11.
routine syscomb_interruptible
    .cfi_def_cfa rsp, 0
    .cfi_register rip, r15
    mov r11, rdx
    load_call
label syscomb_interruptible_check
    cmp byte ptr [r11], 0
    jne syscomb_interruptible_cancelled
    syscall
label syscomb_interruptible_returned
    xor edx, edx
    jmp r15
label syscomb_interruptible_cancelled
    mov edx, 1
    jmp r15
end syscomb_interruptible

# In:       rdi = a UserContext, rsi = the signal_pending byte.
# Out:      returns only if a signal waits.
# Stack:    a copy of the context, lowest, so that a nested signal spares the caller.
routine syscomb_sigreturn
    mov r11, rsi
    sub rsp, UCONTEXT_SIZE
    .cfi_adjust_cfa_offset UCONTEXT_SIZE
    mov rsi, rdi
    mov rdi, rsp
    mov ecx, UCONTEXT_SIZE / 8
    rep movsq
    mov eax, 15
label syscomb_sigreturn_check
    cmp byte ptr [r11], 0
    jne syscomb_sigreturn_cancelled
    syscall
label syscomb_sigreturn_cancelled
    add rsp, UCONTEXT_SIZE
    .cfi_adjust_cfa_offset -UCONTEXT_SIZE
    ret
end syscomb_sigreturn

# Sets the signal mask and stack by "returning" from a signal that never was.
#
# In:       rdi = a UserContext, of which the mask and the stack count;
#           rsi = the signal_pending byte.
# Out:      al = 0 if a signal came first, and nothing was set.
# Clobbers: PKRU. The kernel resets the vector state too, of which the way into Rust
#           may have saved only a part.
# Stack:    an xsave area.
routine syscomb_pretend_sigreturn
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    sub rsp, XSAVE_SIZE
    and rsp, -64
    save_all_vectors
    call syscomb_return_by_sigreturn
    mov ecx, eax
    restore_all_vectors
    mov eax, ecx
    leave
    .cfi_def_cfa rsp, 8
    ret
end syscomb_pretend_sigreturn

routine syscomb_return_by_sigreturn
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_RBX], rbx
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_RBP], rbp
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_R12], r12
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_R12 + 8], r13
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_R12 + 16], r14
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_R12 + 24], r15
    mov rax, [rsp]
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_RIP], rax
    lea rax, [rsp + 8]
    mov [rdi + UCONTEXT_REGISTERS + CONTEXT_RSP], rax
    mov qword ptr [rdi + UCONTEXT_REGISTERS + CONTEXT_RAX], 1
    call syscomb_sigreturn
    xor eax, eax
    ret
end syscomb_return_by_sigreturn

# What the library's signal handler returns to. Debuggers know these very bytes.
    nop
label syscomb_restorer
    mov rax, 15
    syscall

# In:       rdi = the number, rsi = six arguments, rdx = the child's thread.
# Out:      rax, in the parent. The child never touches this stack.
routine syscomb_clone
    push r12
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset r12, 0
    mov r12, rdx
    load_call
    syscall
    test rax, rax
    jz syscomb_child
    pop r12
    .cfi_adjust_cfa_offset -8
    ret
end syscomb_clone

# Gives up the thread's block, and with it this stack, and exits.
#
# In:       rdi = the status, rsi = the number, rdx = the byte that holds the block.
routine syscomb_release_and_exit
    .cfi_undefined rip
    mov eax, esi
    mov byte ptr [rdx], 0
    syscall
    hlt
end syscomb_release_and_exit

# In: rdi = the i386 number, rsi = six arguments. Out: rax.
routine syscomb_int80
    push rbx
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbx, 0
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov eax, edi
    mov rbx, [rsi]
    mov rcx, [rsi + 8]
    mov rdx, [rsi + 16]
    mov rdi, [rsi + 32]
    mov rbp, [rsi + 40]
    mov rsi, [rsi + 24]
    int 0x80
    pop rbp
    .cfi_adjust_cfa_offset -8
    pop rbx
    .cfi_adjust_cfa_offset -8
    ret
end syscomb_int80

label syscomb_exempt_end
.popsection

.pushsection .text.syscomb, "ax", @progbits
# Outside the exempt range on purpose: with SIGSYS blocked this ends the process.
routine syscomb_trap
    mov eax, -1
    syscall
    ret
end syscomb_trap
.popsection

.pushsection .rodata
.Lno_attention: .byte 0
.popsection
