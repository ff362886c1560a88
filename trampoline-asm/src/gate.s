# The one gate, which every rewritten site enters.
#
# In:       rax and six arguments as for `syscall`; rcx = the address after the site.
# Out:      as after `syscall`. Flags and vector registers are never touched.
# Stack:    eight bytes below the red zone.
#
# A signal never sees a thread in here: the labels tell the library how to put
# the interrupted context back at the site, before or after its call.

.pushsection .text.syscomb_exempt, "ax", @progbits
.p2align 6
routine syscomb_gate
    .cfi_def_cfa rsp, 0
    .cfi_register rip, rcx
    lea rsp, [rsp - RED_ZONE]
    .cfi_def_cfa_offset RED_ZONE
label syscomb_gate_lowered
    push rcx
    .cfi_def_cfa_offset RED_ZONE + 8
    .cfi_offset rip, -(RED_ZONE + 8)
label syscomb_gate_pushed
    # One branch for two tests: GS is ours, and the number fits the table.
    load_tag_mismatch
    mov r11d, eax
    bswap r11d
    movzx r11d, r11w
    lea ecx, [rcx + r11]
    jrcxz 1f
    jmp syscomb_enter
1:  mov r11, gs:[CORE_ROUTES]
    movzx ecx, ax
    movzx ecx, byte ptr [r11 + rcx]
    lea ecx, [rcx - ROUTE_KERNEL]
    jrcxz 2f
    jmp syscomb_gate_optional_mask
2:
label syscomb_gate_run
    mov gs:[CORE_NUMBER], eax
    mov rcx, [rsp]
    mov gs:[CORE_RETURNED_TO], rcx
label syscomb_gate_instruction
    syscall
label syscomb_gate_returned
    pop rcx
    .cfi_def_cfa_offset RED_ZONE
    .cfi_register rip, rcx
label syscomb_gate_popped
    lea rsp, [rsp + RED_ZONE]
    .cfi_def_cfa_offset 0
label syscomb_gate_raised
    jmp rcx
end syscomb_gate
.popsection

# The gate's side paths, up to the switch of stacks. All have its pushed frame.
.pushsection .text.syscomb, "ax", @progbits
routine syscomb_gate_optional_mask
    gate_frame
    # A call that may carry a signal mask needs Rust only if it does.
    mov r11d, ecx
    lea ecx, [r11 + ROUTE_KERNEL - ROUTE_UNLESS_R10]
    jrcxz 1f
    lea ecx, [r11 + ROUTE_KERNEL - ROUTE_UNLESS_R8]
    jrcxz 2f
    lea ecx, [r11 + ROUTE_KERNEL - ROUTE_UNLESS_R9]
    jrcxz 3f
    jmp syscomb_enter
1:  mov rcx, r10
    jmp 4f
2:  mov rcx, r8
    jmp 4f
3:  mov rcx, r9
4:  jrcxz 5f
    jmp syscomb_enter
5:  jmp syscomb_gate_run

label syscomb_enter
    load_tag_mismatch
    jrcxz 6f
    # The program has taken GS. A trap finds the thread by its signal stack.
    syscall
    jmp syscomb_gate_returned
6:  mov rcx, [r11 + CORE_STACK]
    jrcxz 7f
    xchg rcx, rsp
    jmp syscomb_save
    # With dispatch off a thread has no stack of ours, and lends its own.
7:  mov rcx, rsp
    jmp syscomb_save
end syscomb_gate_optional_mask
.popsection
