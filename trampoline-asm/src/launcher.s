# The launcher: a whole ELF program, which is copied out of the library into a sealed memory file.
# It is executed in place of a program that would not load the library, and does a dynamic loader's
# least: it maps the library from a descriptor, relocates it, and calls its entry point. None of
# the library's imports is bound, so only the core can run.
#
# In:       the stack of a new program, whose last variable but one is SYSCOMB_LAUNCH=DESCRIPTOR:...
#           A container's copy has that descriptor in its header.
# Out:      rdi = that stack, rsi = where the library is, edx = the descriptor from the header, or zero.
#           The core has a stack of its own, since the program's may be small.

.pushsection .syscomb_launcher, "aR", @progbits
.Lfile:
    .byte 0x7f, 'E', 'L', 'F', 2, 1, 1, 0
    .long 0
.Ldescriptor:
    .long 0
    .short 3, 62                                    # ET_DYN, EM_X86_64
    .long 1
    .quad .Lstart - .Lfile, 64, 0                   # the entry, the program headers, no sections
    .long 0
    .short 64, 56, 2, 0, 0, 0
    .long 1, 5                                      # PT_LOAD, to read and execute
    .quad 0, 0, 0, .Lfile_end - .Lfile, .Lfile_end - .Lfile, 4096
    .long 0x6474e551, 6                             # PT_GNU_STACK, not to execute
    .quad 0, 0, 0, 0, 0, 16

# Runs what follows with rbx at each program header of this type.
.macro each_segment type, done
    mov rbx, [rsp + 32]
    lea rbx, [rsp + rbx - 56]
    movzx r14d, word ptr [rsp + 56]
1:  dec r14d
    js \done
    add rbx, 56
    cmp dword ptr [rbx], \type
    jne 1b
.endm

.Lstart:
    mov rbp, rsp
    mov r12d, [rip + .Ldescriptor]
    test r12d, r12d
    jz 3f
    # The library is whole once a byte waits at the next descriptor.
    .rept 7                                         # an empty msghdr
    push 0
    .endr
    lea edi, [r12 + 1]
    mov rsi, rsp
    mov edx, 0x22                                   # MSG_PEEK | MSG_TRUNC
    mov eax, 47                                     # recvmsg
    syscall
    mov rsp, rbp
    cmp rax, 1
    jne .Lfail
    jmp 2f
3:  mov rax, [rsp]
    lea rsi, [rsp + 8 * rax + 16]
    xor edi, edi
    xor eax, eax
1:  mov rdx, rdi
    mov rdi, rax
    lodsq
    test rax, rax
    jnz 1b
    mov rdi, rdx
    test rdi, rdi
    jz .Lfail
    lea rsi, [rip + .Lvariable]
    mov ecx, offset .Lvariable_length
    repe cmpsb
    jne .Lfail

    # r12 = the descriptor
1:  movzx eax, byte ptr [rdi]
    inc rdi
    sub eax, '0'
    cmp eax, 9
    ja 2f
    imul r12d, r12d, 10
    add r12d, eax
    jmp 1b

2:  sub rsp, 1024
    mov rsi, rsp
    mov edx, 1024
    xor r10d, r10d
    call .Lread

    # r13 = zeros for all segments, which are in order, and then r15 bytes in for the stack
    each_segment 1, 2f
    mov rsi, [rbx + 16]
    add rsi, [rbx + 40]
    jmp 1b
2:  add rsi, 256 * 1024
    and rsi, -16
    mov r15, rsi
    xor edi, edi
    mov edx, 3                                      # PROT_READ | PROT_WRITE
    mov r10d, 0x22                                  # MAP_PRIVATE | MAP_ANONYMOUS
    xor r9d, r9d
    call .Lmap
    mov r13, rax

    each_segment 1, 3f
    mov rdi, [rbx + 16]
    add rdi, r13
    mov r9, [rbx + 8]
    mov eax, [rbx + 4]
    test al, 2
    jz 2f
    # Data is read in, which leaves the zeros after it.
    mov rsi, rdi
    mov rdx, [rbx + 32]
    mov r10, r9
    call .Lread
    jmp 1b
2:  and eax, 1
    lea edx, [4 * rax + 1]                          # PROT_READ, and PROT_EXEC for PF_X
    mov esi, edi
    and esi, 4095
    sub rdi, rsi
    sub r9, rsi
    add rsi, [rbx + 32]
    mov r10d, 0x12                                  # MAP_PRIVATE | MAP_FIXED
    call .Lmap
    jmp 1b

    # rsi = DT_RELA, rcx = DT_RELASZ
3:  each_segment 2, .Lfail
    mov rbx, [rbx + 16]
    xor ecx, ecx
1:  mov rax, [r13 + rbx]
    cmp rax, 7
    cmove rsi, [r13 + rbx + 8]
    cmp rax, 8
    cmove rcx, [r13 + rbx + 8]
    cmp rax, 36                                     # DT_RELR, which this does not unpack
    je .Lfail
    add rbx, 16
    test rax, rax
    jnz 1b
    add rsi, r13
1:  sub rcx, 24
    jb 2f
    cmp dword ptr [rsi + rcx + 8], 8                # R_X86_64_RELATIVE
    jne 1b
    mov rdi, [rsi + rcx]
    mov rax, [rsi + rcx + 16]
    add rax, r13
    mov [r13 + rdi], rax
    jmp 1b

2:  mov rax, [rsp + 24]
    add rax, r13
    mov rdi, rbp
    mov rsi, r13
    mov edx, [rip + .Ldescriptor]
    lea rsp, [r13 + r15]
    xor ebp, ebp
    call rax

# pread64 of exactly rdx bytes.
.Lread:
    mov edi, r12d
    mov eax, 17
    syscall
    cmp rax, rdx
    jne .Lfail
    ret

.Lmap:
    mov r8d, r12d
    mov eax, 9
    syscall
    test rax, rax
    js .Lfail
    ret

.Lfail:
    mov edi, 2
    lea rsi, [rip + .Lmessage]
    mov edx, offset .Lmessage_length
    mov eax, 1                                      # write
    syscall
    mov edi, 125
    mov eax, 231                                    # exit_group
    syscall
    hlt

.Lvariable:
    .ascii "SYSCOMB_LAUNCH="
.set .Lvariable_length, . - .Lvariable
.Lmessage:
    .ascii "syscomb: the launcher cannot map libsyscomb.so, or was executed by a link in /proc that no interposer saw\n"
.set .Lmessage_length, . - .Lmessage
.Lfile_end:
.popsection

.pushsection .text.syscomb, "ax", @progbits

# Starts a program as an exec does.
#
# In:       rdi = its stack, rsi = its entry point.
routine syscomb_enter_program
    .cfi_undefined rip
    mov rsp, rdi
    mov [rsp - 8], rsi
    .irp register, eax, ebx, ecx, edx, esi, edi, ebp, r8d, r9d, r10d, r11d, r12d, r13d, r14d, r15d
    xor \register, \register
    .endr
    jmp [rsp - 8]
end syscomb_enter_program

# Makes one syscall in a child that shares this memory, and which exits with the errno.
#
# In:       rdi = the number, rsi = six arguments, rdx = the flags for clone, with CLONE_VFORK.
# Out:      rax, from clone. The child never touches the stack. Dispatch must be off.
routine syscomb_in_child
    mov r8, rdi
    mov r9, rsi
    mov rdi, rdx
    xor esi, esi
    mov eax, 56
    syscall
    test rax, rax
    jz 1f
    ret
1:  mov rdi, r8
    mov rsi, r9
    load_call
    syscall
    mov edi, eax
    neg edi
    mov eax, 60
    syscall
end syscomb_in_child

.popsection
