/* Plays hijacked code: reaches `serve`, then tries to make the directory "escaped"
 * behind the interposer's back.
 *
 *     bypass [sud-off] syscall|gate|int80|x32|gate-x32 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "gate.h"

#define I386_MKDIR 39
#define X32_BIT 0x40000000

static volatile int visits;

__attribute__((noipa)) void serve(void) { visits++; }

/* A site that has never run, and so was never rewritten. */
static long through_fresh_site(long number, long first, long second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static long through_int80(long number, long first, long second)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second)
                     : "r8", "r9", "r10", "r11", "memory");
    return (int)number;
}

int main(int argc, char **argv)
{
    char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    long path = (long)strcpy(low, "escaped");
    const char *way = argv[argc - 1];

    if (strstr(way, "gate") && !dlsym(RTLD_DEFAULT, "syscomb_gate_syscall"))
        return 99;
    serve();
    if (!strcmp(argv[1], "sud-off"))
        dprintf(1, "sud-off: %ld\n", through_gate(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF));

    dprintf(1, "trying\n");
    long number = SYS_mkdir | (strstr(way, "x32") ? X32_BIT : 0);
    long result = !strcmp(way, "int80") ? through_int80(I386_MKDIR, path, 0755)
                  : strstr(way, "gate") ? through_gate(number, path, 0755)
                                        : through_fresh_site(number, path, 0755);
    dprintf(1, "mkdir: %ld\n", result);
    return 0;
}
