// A failed exec gives the kernel's reason, and leaves everything as it was.
#include "again.h"

HANDLER(handler) {}

int main(int argc, char **argv) {
    char *bad = map(PAGE, PROT_NONE);
    int text = creat("text", 0700);
    CHECK(write(text, "plain\n", 6) == 6 && !close(text) && !mkfifo("fifo", 0700));
    handle(SIGSYS, handler, 0, 0);
    signal(SIGBUS, SIG_IGN);
    set_blocked(BIT(SIGSEGV));
    REPEAT {
        FAILS(execv("missing", argv), ENOENT);
        FAILS(execv("text/below", argv), ENOTDIR);
        FAILS(execv("text", argv), ENOEXEC);
        FAILS(execv(".", argv), EACCES);
        FAILS(execv("fifo", argv), EACCES);
        FAILS(execv(bad, argv), EFAULT);
        FAILS(execv(argv[0], (char **)bad), EFAULT);
        FAILS(execve(argv[0], argv, (char **)bad), EFAULT);
        FAILS(execve(argv[0], argv, (char *[]){bad, NULL}), EFAULT);
        EQUAL(blocked(), BIT(SIGSEGV));
        EQUAL(handler_of(SIGSYS), handler);
        EQUAL(raise(SIGSYS), 0);
        EQUAL(raise(SIGBUS), 0);
        probe();
    }
}
