// Tens of thousands of variables cross an exec made on a small stack, and one
// that is too long is still E2BIG.
#include "again.h"

enum { VARIABLES = 40000, LONGEST = 128 * 1024 };
static char *given[VARIABLES + 1], texts[VARIABLES][16], too_long[LONGEST + 1];

static int execute(void *arguments) {
    char **argv = arguments;
    FAILS(execve(argv[0], AGAIN(argv), (char *[]){too_long, NULL}), E2BIG);
    return execve(argv[0], AGAIN(argv), given);
}

int main(int argc, char **argv) {
    for (int at = 0; at < VARIABLES; at++)
        sprintf(given[at] = texts[at], "V%d=x", at);
    if (is_again(argc, argv)) {
        for (int at = 0; at < VARIABLES; at++)
            EQUAL(strcmp(environ[at], given[at]), 0);
        EQUAL(environ[VARIABLES], NULL);
        return 0;
    }
    memset(too_long, 'x', LONGEST);
    char *stack = map(3 * PAGE, PROT_READ | PROT_WRITE);
    EQUAL(mprotect(stack, PAGE, PROT_NONE), 0);
    REPEAT EQUAL(status_of(clone(execute, stack + 3 * PAGE, CLONE_VM | CLONE_VFORK, argv)), 0);
}
