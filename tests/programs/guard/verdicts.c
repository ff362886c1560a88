/* Prints the fate of each line of FILE: "PATH NUMBER ARG1 ... ARG6", where PATH has an
 * s for `serve` and a d for `drain`. With "evade", the calls go around the interposer.
 *
 *     verdicts FILE [evade] */
#include <dlfcn.h>

#include "child.h"

struct line {
    char path[8];
    long number, args[6];
};

static void *gate;

/* The code after the library's own `syscall` pops the return address and steps over the red zone. */
static long through_gate(long number, const long args[6])
{
    register long fourth __asm__("r10") = args[3], fifth __asm__("r8") = args[4], sixth __asm__("r9") = args[5];
    __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                     "lea 1f(%%rip), %%rcx\n"
                     "push %%rcx\n"
                     "jmp *%[gate]\n"
                     "1:"
                     : "+a"(number)
                     : [gate] "b"(gate), "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static void (*announce)(unsigned);

static long attempt(const void *data)
{
    const struct line *line = data;
    for (const char *step = line->path; *step; step++) {
        if (*step == 's')
            serve();
        else if (*step == 'd')
            drain();
        else if (*step >= '0' && *step <= '9')
            announce(*step - '0');
    }
    return gate ? through_gate(line->number, line->args) : raw(line->number, line->args);
}

int main(int argc, char **argv)
{
    FILE *script = fopen(argv[1], "r");
    require(script != NULL, argv[1]);
    if (argc > 2) {
        require((gate = dlsym(RTLD_DEFAULT, "syscomb_gate_syscall")) != NULL, "gate");
        require((announce = dlsym(RTLD_DEFAULT, "syscomb_announce")) != NULL, "announce");
    }
    struct line line;
    unsigned long *a = (unsigned long *)line.args;
    while (fscanf(script, "%7s %ld %lu %lu %lu %lu %lu %lu", line.path, &line.number, a, a + 1, a + 2, a + 3, a + 4, a + 5) == 8)
        dprintf(1, "%s\n", in_child(attempt, &line));
    return 0;
}
