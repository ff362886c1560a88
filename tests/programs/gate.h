/* Makes a call as hijacked code would, so that only the kernel decides. */
#pragma once

#include <dlfcn.h>
#include <unistd.h>

/* By the library's own `syscall` instruction, which dispatch exempts. The code after it pops the
 * return address and steps back over the red zone. Returns minus the errno. */
static inline long through_gate(long number, long first, long second)
{
    void *gate = dlsym(RTLD_DEFAULT, "syscomb_gate_syscall");
    register long fourth __asm__("r10") = 0, fifth __asm__("r8") = 0;
    if (!gate) {
        __asm__ volatile("syscall"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(0L), "r"(fourth), "r"(fifth)
                         : "rcx", "r11", "memory");
        return number;
    }
    __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                     "lea 1f(%%rip), %%rcx\n"
                     "push %%rcx\n"
                     "jmp *%[gate]\n"
                     "1:"
                     : "+a"(number)
                     : [gate] "b"(gate), "D"(first), "S"(second), "d"(0L), "r"(fourth), "r"(fifth)
                     : "rcx", "r11", "memory");
    return number;
}
