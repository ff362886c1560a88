// The next program gets exactly the environment that it was given, oddities and
// a preload of its own included, laid out directly after its arguments.
#include "again.h"
#include <dlfcn.h>
#include <sys/auxv.h>

static char *given[] = {"B=1", "LD_PRELOAD=libm.so.6", "A=", "no equals sign", "B=2", "",
                        "SYSCOMB_POLICY=/missing", "LAST=\xff\n", NULL};

int main(int argc, char **argv) {
    bool again = is_again(argc, argv);
    // A policy in force can't be replaced. With none, that variable may ask for one.
    if (!denied)
        given[6] = "SYSCOMB=1";
    if (!again)
        EQUAL(execve(argv[0], AGAIN(argv), given), 0);
    char *next = argv[1] + strlen(argv[1]) + 1;
    for (int at = 0; given[at]; at++) {
        EQUAL(environ[at], next);
        EQUAL(strcmp(environ[at], given[at]), 0);
        next += strlen(next) + 1;
    }
    EQUAL(environ[COUNT(given) - 1], NULL);
#ifdef __GLIBC__
    CHECK(!getauxval(AT_BASE) || dlopen("libm.so.6", RTLD_NOW | RTLD_NOLOAD));
#endif
}
