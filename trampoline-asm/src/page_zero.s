# Where the sled in page zero ends up.
#
# In:       [rsp] = the address after a `call rax`, or after any call of NULL.
# Out:      to the gate if that is a rewritten site; otherwise a fault, whose
#           handler decides, because the cache holds one site for each slot.
# Clobbers: rcx and r11, but no flag.

.pushsection .text.syscomb, "ax", @progbits
.p2align 4
routine syscomb_from_page_zero
    mov rcx, [rsp]
    lea r11d, [rcx * 8]
    movzx r11d, r11w
    lea rcx, [rip + {site_cache}]
    mov r11, [rcx + r11]
    mov rcx, [rsp]
    # A slot holds the complement, so an empty one matches no canonical address.
    lea rcx, [rcx + r11 + 1]
    jrcxz 1f
    hlt
1:  pop rcx
    .cfi_def_cfa_offset 0
    .cfi_register rip, rcx
label syscomb_from_page_zero_popped
    jmp syscomb_gate
end syscomb_from_page_zero
.popsection
