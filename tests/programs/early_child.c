/* Before its entry point, starts a child in the way that its argument names. Once main has
 * begun, the child tries to make the folder "child" and the link "link". */
#include "../hazards/hazard.h"

#include <spawn.h>

static int begun[2];
static pid_t child;

static int act(void *unused)
{
    char byte;
    EQUAL(read(begun[0], &byte, 1), 1);
    mkdir("child", 0755);
    _exit(symlink("nowhere", "link"));
}

static void before_entry(int count, char **arguments, char **environment)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    EQUAL(pipe(begun), 0);
    if (!strcmp(arguments[1], "clone"))
        child = clone(act, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    else if (!strcmp(arguments[1], "thread"))
        EQUAL(clone(act, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, NULL) > 0, 1);
    else if (!strcmp(arguments[1], "spawn"))
        EQUAL(posix_spawn(&child, arguments[2], NULL, NULL, arguments + 2, environment), 0);
    else if ((child = fork()) == 0)
        act(NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*early)(int, char **, char **) = before_entry;

int main(void)
{
    int status;
    EQUAL(write(begun[1], "", 1), 1);
    while (!child)
        pause();
    EQUAL(waitpid(child, &status, 0), child);
    return status != 0;
}
