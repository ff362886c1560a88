# The one gate, which every rewritten site enters.
#
# In:       rax and six arguments as for `syscall`; rcx = the address after the site.
# Out:      as after `syscall`. Flags and vector registers are never touched.
# Stack:    sixteen bytes below the red zone.
#
# A signal never sees a thread in here: the labels tell the library how to put
# the interrupted context back at the site, before or after its call.

.macro push_resume entry
    .cfi_def_cfa rsp, 0
    .cfi_register rip, rcx
    lea rsp, [rsp - RED_ZONE]
    .cfi_def_cfa_offset RED_ZONE
label \entry\()_lowered
    push rcx
    gate_frame
label \entry\()_pushed
.endm

# r11 + rcx - ROUTES_BIAS = the number's place in the thread's routes.
.macro load_routes
    mov r11, gs:[CORE_ROUTES]
    bswap r11
    movzx ecx, ax
.endm

.pushsection .text.syscomb_exempt, "ax", @progbits
.p2align 6
# For a thunk that has set the number to one that the table has, and has already
# loaded r11 as `syscomb_gate` does: the earlier, the less the `syscall` waits.
routine syscomb_gate_known
    push_resume syscomb_gate_known
    # The call's result will replace the number, which a signal may still need.
    mov [rsp - 8], eax
    mov ecx, r11d
    jrcxz 1f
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
    gate_frame
label syscomb_gate_aside
1:  jmp .Lsecond_look
end syscomb_gate_known
.popsection

# The gate's other paths, up to the switch of stacks.
.pushsection .text.syscomb, "ax", @progbits
.p2align 6
routine syscomb_gate
    push_resume syscomb_gate
    mov ecx, eax
    bswap ecx
    movzx ecx, cx
    jrcxz 1f
    jmp syscomb_enter
    # If the program has taken GS, one of these loads faults, and the handler
    # makes the call. That is cheaper than checking.
1:  load_routes
    movzx r11d, byte ptr [r11 + rcx - ROUTES_BIAS]
    jmp syscomb_gate_known_pushed

    # A call that may carry a signal mask, or name a descriptor of ours, needs Rust only if it does.
.Lsecond_look:
    load_routes
    movzx r11d, byte ptr [r11 + rcx + ROUTES_SIZE / 2 - ROUTES_BIAS]
    lea ecx, [r11 - ROUTE_UNLESS_WATCHED]
    jrcxz 22f
    lea ecx, [r11 - ROUTE_HOOK]
    jrcxz 8f
    lea ecx, [r11 - ROUTE_UNLESS_R10]
    jrcxz 1f
    lea ecx, [r11 - ROUTE_UNLESS_R8]
    jrcxz 2f
    lea ecx, [r11 - ROUTE_UNLESS_R9]
    jrcxz 3f
    jmp .Lthird_look
22: movzx ecx, dil
    lea r11, [rip + {watched_descriptors}]
    movzx ecx, byte ptr [r11 + rcx]
    jmp 4f
1:  mov rcx, r10
    jmp 4f
2:  mov rcx, r8
    jmp 4f
3:  mov rcx, r9
4:  jrcxz 5f
    jmp syscomb_enter
5:  jmp syscomb_gate_instruction

    # The hook's own calls find no stack, and Rust sorts them out.
8:  mov rcx, gs:[CORE_HOOK_STACK]
    jrcxz 9f
    mov r11, gs:[CORE_STACK]
    jmp syscomb_to_hook
9:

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

    # Calls that servers make for each request, and that `@baseline` allows for most arguments.
.Lthird_look:
    lea ecx, [r11 - ROUTE_UNLESS_NEW_OPTION]
    jrcxz 3f
    lea ecx, [r11 - ROUTE_PLAIN_SENDTO]
    jrcxz 1f
    lea ecx, [r11 - ROUTE_PLAIN_SENDMSG]
    jrcxz 2f
    lea ecx, [r11 - ROUTE_PLAIN_MASK]
    jrcxz 11f
    jmp syscomb_enter
    # Only a thread whose GS is ours has come this far, and it lies at the top of its stack.
11: mov rcx, gs:[CORE_STACK]
    lea r11, [rcx + GS_SKEW]
    xchg rcx, rsp
    jmp syscomb_change_mask
1:  mov rcx, r8
    mov r11d, r10d
    jrcxz 21f
    jmp syscomb_enter
2:  mov r11d, edx
    # MSG_FASTOPEN is in the top byte.
21: bswap r11d
    movzx ecx, r11b
    jrcxz 5f
    jmp syscomb_enter
5:  jmp syscomb_gate_instruction
    # The level and the option must each fit in a byte.
3:  mov ecx, esi
    mov cl, 0
    jrcxz 31f
    jmp syscomb_enter
31: mov ecx, edx
    mov cl, 0
    jrcxz 32f
    jmp syscomb_enter
32: lea r11d, [rsi * 8]
    lea r11d, [r11 * 8]
    lea ecx, [rdx + r11 * 4]
    lea r11, [rip + {allowed_options}]
    movzx ecx, byte ptr [r11 + rcx]
    jrcxz 33f
    jmp syscomb_gate_instruction
33: jmp syscomb_enter
end syscomb_gate

# Like the gate, for callers that always need Rust and have no fault handler.
routine syscomb_gate_to_rust
    push_resume syscomb_gate_to_rust
    jmp syscomb_enter
end syscomb_gate_to_rust
.popsection
