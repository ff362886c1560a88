/* Makes a call as hijacked code would, so that only the kernel decides. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A static program is told where the library has it. */
static char *gate_by_offset;

__attribute__((constructor)) static void find_gate(void)
{
    char line[512];
    FILE *maps = getenv("GATE_OFFSET") ? fopen("/proc/self/maps", "r") : NULL;
    while (maps && !gate_by_offset && fgets(line, sizeof line, maps))
        if (strstr(line, "libsyscomb.so"))
            gate_by_offset = (char *)strtoul(line, NULL, 16) + strtoul(getenv("GATE_OFFSET"), NULL, 16);
}

/* By the library's own `syscall` instruction, which dispatch exempts. The code after it pops the
 * return address and steps back over the red zone. Returns minus the errno. */
static inline long through_gate_with(long number, const long args[6])
{
    long first = args[0], second = args[1], third = args[2];
    void *gate = gate_by_offset ?: dlsym(RTLD_DEFAULT, "syscomb_gate_syscall");
    register long fourth __asm__("r10") = args[3], fifth __asm__("r8") = args[4], sixth __asm__("r9") = args[5];
    if (!gate) {
        __asm__ volatile("syscall"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                         : "rcx", "r11", "memory");
        return number;
    }
    __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                     "lea 1f(%%rip), %%rcx\n"
                     "push %%rcx\n"
                     "jmp *%[gate]\n"
                     "1:"
                     : "+a"(number)
                     : [gate] "b"(gate), "D"(first), "S"(second), "d"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long through_gate(long number, long first, long second)
{
    return through_gate_with(number, (long[6]){ first, second });
}
