// The policy follows an exec through a script, a shell or the dynamic loader.
#include "again.h"
#include <sys/auxv.h>

#ifdef __GLIBC__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define LOADER "/lib/ld-musl-x86_64.so.1"
#endif

static int run(char **arguments) {
    pid_t child = fork();
    if (!child)
        EQUAL(execv(arguments[0], arguments), 0);
    return status_of(child);
}

int main(int argc, char **argv) {
    if (is_again(argc, argv))
        return 0;
    char **again = AGAIN(argv);
    EQUAL(symlink(argv[0], "self"), 0);
    int script = creat("script", 0700);
    CHECK(dprintf(script, "#!./self %s\n", again[1]) > 0 && !close(script));
    REPEAT {
        EQUAL(run((char *[]){"./script", NULL}), 0);
        EQUAL(run((char *[]){"/bin/sh", "-c", "\"$0\" $1", again[0], again[1], NULL}), 0);
        if (getauxval(AT_BASE)) EQUAL(run((char *[]){LOADER, again[0], again[1], NULL}), 0);
    }
}
