# rt_sigprocmask without Rust, where the call leaves the reserved signals as they are. The
# thread is on its runtime stack, so a signal waits as it would for Rust.
#
# In:       the program's registers; rcx = the gate's frame; r11 = the GS base;
#           rsp = the top of the runtime stack.
# Out:      as from `syscomb_save`, to which it turns before anything has changed.
# Stack:    a Context, then six arguments and the set.

.set SIG_UNBLOCK, 1
.set SIG_SETMASK, 2
.set SET, 48

.pushsection .text.syscomb, "ax", @progbits
routine syscomb_change_mask
    .cfi_signal_frame
    .cfi_undefined rip
    push_context
    mov rbx, rsp
    context_frame
    lea r12, [r11 - GS_SKEW]
    mov r14, [r12 + THREAD_MASK]
    # The kernel's old mask is the program's only while no reserved signal is blocked.
    mov rbp, RESERVED_SET
    test r14, rbp
    jnz 8f
    # A filter of the program's own could fake the result.
    cmp qword ptr [r12 + THREAD_OWN_FILTERS], 0
    jne 8f
    test rsi, rsi
    jz 8f
    cmp edi, SIG_SETMASK
    ja 8f
    push rax
    mov rcx, rsp
    .irp argument, r9, r8, r10, rdx, rcx, rdi
    push \argument
    .endr
    mov rdi, rcx
    mov edx, 8
    call syscomb_try_copy
    mov r13, [rsp + SET]
    and rbp, r13
    or rax, rbp
    jnz 8f

    mov edi, [rbx + CONTEXT_RAX]
    mov rsi, rsp
    lea rdx, [r12 + CORE_SIGNAL_PENDING + GS_SKEW]
    lea r15, [rip + 5f]
    jmp syscomb_interruptible
5:  test edx, edx
    jnz 8f
    # A bad place for the old mask fails only after the change.
    test rax, rax
    jz 1f
    cmp rax, -EFAULT
    jne 4f
1:  cmp dword ptr [rbx + CONTEXT_RDI], SIG_UNBLOCK
    ja 3f
    je 2f
    or r13, r14
    jmp 3f
2:  not r13
    and r13, r14
3:  and r13, ~UNBLOCKABLE_SET
    mov [r12 + THREAD_MASK], r13
4:  mov [rbx + CONTEXT_RAX], rax
    mov rax, [rbx + CONTEXT_FLAGS]
    mov [rbx + CONTEXT_R11], rax
    mov rax, [rbx + CONTEXT_RIP]
    mov [rbx + CONTEXT_RCX], rax
    mov [r12 + THREAD_RETURNED_TO], rax
    jmp syscomb_leaving

8:  mov rsp, rbx
    lea r13, [rip + syscomb_on_call]
    jmp .Lsave_vectors
end syscomb_change_mask
.popsection
