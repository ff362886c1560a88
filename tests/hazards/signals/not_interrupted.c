// A stop and a continue, or a signal that is blocked or ignored, do not end a
// wait. That holds for SIGSYS too.
#include "../signals.h"
#include <poll.h>

int main(void) {
    signal(SIGSEGV, SIG_IGN);
    set_blocked(BIT(SIGSYS));
    REPEAT {
        int ends[2], status;
        EQUAL(pipe(ends), 0);
        pid_t child = fork();
        if (!child) {
            EQUAL(RAW(SYS_poll, &((struct pollfd){ends[0], POLLIN}), 1, 1000000), 1);
            probe();
            _exit(0);
        }
        AWAIT(sleeps_in(child, SYS_poll));
        EQUAL(kill(child, turn % 2 ? SIGSYS : SIGSEGV), 0);
        EQUAL(kill(child, SIGSTOP), 0);
        EQUAL(waitpid(child, &status, WUNTRACED), child);
        CHECK(WIFSTOPPED(status));
        EQUAL(kill(child, SIGCONT), 0);
        EQUAL(write(ends[1], "x", 1), 1);
        EQUAL(status_of(child), 0);
    }
}
