// Exec works from a handler, on the alternate stack of a second thread.
#include "again.h"

static char **arguments;

HANDLER(execute) {
    EQUAL(execv(arguments[0], AGAIN(arguments)), 0);
}

static void *thread(void *unused) {
    AWAIT(sleeps_in(getpid(), SYS_pause));
    use_alternate_stack(8 * PAGE, 0);
    raise(SIGUSR1);
    return NULL;
}

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        EQUAL(gettid(), getpid());
        EQUAL(blocked(), BIT(SIGUSR1) | BIT(SIGSYS));
        return 0;
    }
    arguments = argv;
    handle(SIGUSR1, execute, SA_ONSTACK, BIT(SIGSYS));
    start(thread, NULL);
    EQUAL(pause(), 0);
}
