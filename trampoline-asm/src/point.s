# Where the thunk of a transition point calls.
#
# In:       [rsp + 8] = the point's state, negated; [rsp + 16] = the point's address;
#           above them the program's red zone.
# Out:      all of that is popped. No register or flag has changed.
#
# A change of state goes through the gate as if it were a syscall made at
# `syscomb_point_site`, so it needs no machinery of its own. Unwinders are sent
# straight to the point, past the thunk, for which there is no table.

.pushsection .text.syscomb, "ax", @progbits
.p2align 4
routine syscomb_point
    .cfi_signal_frame
    .cfi_def_cfa_offset RED_ZONE + 24
    .cfi_offset rip, -(RED_ZONE + 8)
    push rcx
    .cfi_adjust_cfa_offset 8
    push r11
    .cfi_adjust_cfa_offset 8
    load_tag_mismatch
    jrcxz 1f
    jmp 2f
1:  mov ecx, [r11 + CORE_STATE]
    mov r11d, [rsp + 24]
    lea ecx, [rcx + r11]
    jrcxz 3f
2:  push rax
    .cfi_adjust_cfa_offset 8
    mov eax, -1
    lea rcx, [rip + syscomb_point_resume]
    jmp syscomb_gate_to_rust
label syscomb_point_site
    syscall
label syscomb_point_resume
    # Rust answers 0. The kernel's ENOSYS means that nothing found the thread.
    mov rcx, rax
    jrcxz 4f
    and rsp, -16
    call syscomb_on_lost_thread
4:  pop rax
    .cfi_adjust_cfa_offset -8
3:  pop r11
    .cfi_adjust_cfa_offset -8
    pop rcx
    .cfi_adjust_cfa_offset -8
    ret RED_ZONE + 16
end syscomb_point
.popsection
