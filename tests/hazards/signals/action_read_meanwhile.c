// A thread that only reads an action, and is interrupted as it does, never
// undoes what another thread installs.
#include "../signals.h"

static _Atomic bool reading, done;

static void first(int signal) {}
static void second(int signal) {}

static void *read_action(void *unused) {
    set_blocked(0);
    do {
        handler_of(SIGUSR1);
        reading = true;
    } while (!done);
    return NULL;
}

int main(void) {
    signal(SIGALRM, first);
    signal(SIGUSR1, second);
    set_blocked(BIT(SIGALRM));
    pthread_t reader = start(read_action, NULL);
    set_timer(true);
    AWAIT(reading);
    // Under a learned policy, the return from a handler must have been seen.
    EQUAL(pthread_kill(reader, SIGALRM), 0);
    for (int round = 0; round < scaled(30000); round++) {
        EQUAL(signal(SIGUSR1, first), second);
        EQUAL(signal(SIGUSR1, second), first);
    }
    done = true;
    join(reader);
}
