# The routines that the compiler calls, so that it never reaches the host's, which
# a program or a sanitiser may have replaced. All follow the C calling convention.

.pushsection .text.syscomb, "ax", @progbits

# memcpy that survives a bad pointer: the fault handler skips from anywhere before
# `_stopped` to there.
# Out: rax = the bytes not copied.
routine syscomb_try_copy
    mov rcx, rdx
    # A signal set. `rep` takes longer to start than the rest of a sigprocmask.
    cmp rdx, 8
    jne 1f
    mov rax, [rsi]
    mov [rdi], rax
    xor eax, eax
    ret
1:  rep movsb
label syscomb_try_copy_stopped
    mov rax, rcx
    ret
end syscomb_try_copy

label memcpy
routine memmove
    mov rax, rdi
    cmp rdx, 16
    ja 3f
    cmp rdx, 8
    jb 1f
    mov rcx, [rsi]
    mov rsi, [rsi + rdx - 8]
    mov [rdi], rcx
    mov [rdi + rdx - 8], rsi
    ret
1:  cmp rdx, 4
    jb 2f
    mov ecx, [rsi]
    mov esi, [rsi + rdx - 4]
    mov [rdi], ecx
    mov [rdi + rdx - 4], esi
    ret
2:  test rdx, rdx
    jz 6f
    movzx r8d, byte ptr [rsi]
    movzx r9d, byte ptr [rsi + rdx - 1]
    mov ecx, edx
    shr ecx, 1
    movzx esi, byte ptr [rsi + rcx]
    mov [rdi], r8b
    mov [rdi + rcx], sil
    mov [rdi + rdx - 1], r9b
    ret
3:  mov rcx, rdi
    sub rcx, rsi
    cmp rcx, rdx
    jb 5f
    # Upwards; the last 16 bytes are read first, since the rest may overwrite them.
    movups xmm1, [rsi + rdx - 16]
    sub rdx, 16
    xor ecx, ecx
4:  movups xmm0, [rsi + rcx]
    movups [rdi + rcx], xmm0
    add rcx, 16
    cmp rcx, rdx
    jb 4b
    movups [rdi + rdx], xmm1
    ret
5:  movups xmm1, [rsi]
7:  movups xmm0, [rsi + rdx - 16]
    movups [rdi + rdx - 16], xmm0
    sub rdx, 16
    cmp rdx, 16
    ja 7b
    movups [rdi], xmm1
6:  ret
end memmove

routine memset
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret
end memset

label bcmp
routine memcmp
    xor ecx, ecx
    xor eax, eax
1:  cmp rcx, rdx
    je 2f
    movzx eax, byte ptr [rdi + rcx]
    movzx r8d, byte ptr [rsi + rcx]
    inc rcx
    sub eax, r8d
    jz 1b
2:  ret
end memcmp

routine strlen
    mov rax, -1
1:  inc rax
    cmp byte ptr [rdi + rax], 0
    jne 1b
    ret
end strlen
.popsection
