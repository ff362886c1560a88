// A SIGSYS sent to the process goes to the thread that does not block it.
#include "../signals.h"

static _Atomic pid_t listener, receiver;

HANDLER(record) {
    receiver = gettid();
}

static void *listen_for_it(void *unused) {
    set_blocked(0);
    listener = gettid();
    AWAIT(receiver);
    return NULL;
}

int main(void) {
    handle(SIGSYS, record, 0, 0);
    set_blocked(BIT(SIGSYS));
    REPEAT {
        listener = receiver = 0;
        pthread_t thread = start(listen_for_it, NULL);
        AWAIT(listener);
        EQUAL(kill(getpid(), SIGSYS), 0);
        join(thread);
        EQUAL(receiver, listener);
    }
}
