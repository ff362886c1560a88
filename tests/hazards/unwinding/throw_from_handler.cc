// An exception thrown by a handler unwinds through the interrupted call.
#include "../signals.h"

HANDLER(throw_it) {
    throw signal;
}

int main() {
    use_alternate_stack(32 * PAGE, 0);
    REPEAT {
        handle(SIGUSR1, throw_it, SA_NODEFER | (turn % 2 ? SA_ONSTACK : 0), 0);
        pthread_t thread = interrupt(SYS_pause);
        try {
            EQUAL(pause(), 0);
        } catch (int signal) {
            EQUAL(signal, SIGUSR1);
        }
        join(thread);
        probe();
    }
}
