// Exec keeps the mask and what is ignored or pending, also for SIGSYS, and drops
// handlers and the alternate stack.
#include "again.h"

static const unsigned long mask = BIT(SIGSYS) | BIT(SIGSEGV) | BIT(SIGUSR1);

HANDLER(handler) {}

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        bool ignores = getenv("IGNORES");
        EQUAL(blocked(), mask);
        EQUAL(handler_of(SIGSYS), ignores ? SIG_IGN : SIG_DFL);
        EQUAL(handler_of(SIGBUS), SIG_IGN);
        EQUAL(handler_of(SIGUSR1), SIG_DFL);
        EQUAL(alternate_stack().ss_flags, SS_DISABLE);
        EQUAL(pending(), ignores ? BIT(SIGUSR1) : BIT(SIGUSR1) | BIT(SIGSYS));
        if (ignores)
            return 0;
        signal(SIGSYS, SIG_IGN);
        EQUAL(execve(argv[0], AGAIN(argv), (char *[]){"IGNORES=1", NULL}), 0);
    }
    use_alternate_stack(16 * PAGE, 0);
    handle(SIGSYS, handler, 0, 0);
    handle(SIGUSR1, handler, 0, 0);
    signal(SIGBUS, SIG_IGN);
    set_blocked(mask);
    CHECK(!raise(SIGUSR1) && !raise(SIGSYS));
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
