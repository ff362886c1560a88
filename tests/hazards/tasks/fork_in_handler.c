// Both sides of a fork in a handler return from it into the interrupted call.
#include "../signals.h"

static volatile pid_t child;

HANDLER(fork_here) {
    child = _Fork();
}

int main(void) {
    use_alternate_stack(16 * PAGE, 0);
    REPEAT {
        handle(SIGUSR1, fork_here, turn % 2 ? SA_ONSTACK : 0, ~0UL);
        pthread_t thread = interrupt(SYS_pause);
        FAILS(pause(), EINTR);
        EQUAL(blocked(), 0);
        probe();
        if (!child)
            _exit(0);
        join(thread);
        EQUAL(status_of(child), 0);
    }
}
