// CLONE_CLEAR_SIGHAND resets the child's handlers, but not what is ignored, and
// the child's calls still work.
#include "../signals.h"
#include <linux/sched.h>

HANDLER(handler) {}

int main(void) {
    handle(SIGUSR1, handler, 0, 0);
    handle(SIGSYS, handler, 0, 0);
    signal(SIGBUS, SIG_IGN);
    REPEAT {
        struct clone_args given = {.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD};
        pid_t child = RAW(SYS_clone3, &given, sizeof given);
        if (!child) {
            probe();
            EQUAL(handler_of(SIGUSR1), SIG_DFL);
            EQUAL(handler_of(SIGSYS), SIG_DFL);
            EQUAL(handler_of(SIGBUS), SIG_IGN);
            RAW(SYS_kill, RAW(SYS_getpid), SIGUSR1);
            _exit(0);
        }
        EQUAL(status_of(child), SIGUSR1);
        EQUAL(handler_of(SIGSYS), handler);
    }
}
