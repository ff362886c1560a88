// A signal's default action ends a parent that waits in vfork.
#include "../signals.h"

int main(void) {
    int release[2];
    char byte;
    EQUAL(pipe(release), 0);
    EQUAL(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t parent = fork();
    if (!parent) {
        EQUAL(close(release[1]), 0);
        if (!vfork()) {
            RAW(SYS_kill, RAW(SYS_getppid), SIGTERM);
            RAW(SYS_read, release[0], &byte, 1);
            RAW(SYS_exit, 0);
        }
        _exit(1);
    }
    EQUAL(status_of(parent), SIGTERM);
    EQUAL(close(release[1]), 0);
    CHECK(wait(NULL) > 0);
}
