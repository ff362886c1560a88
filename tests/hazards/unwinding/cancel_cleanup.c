// Cancelling a blocked thread runs its cleanup handlers.
#include "../hazard.h"

static int ends[2], cleanups;
static _Atomic pid_t sleeper;

static void clean_up(void *unused) {
    probe();
    cleanups++;
}

static void *block(void *unused) {
    char byte;
    pthread_cleanup_push(clean_up, NULL);
    sleeper = gettid();
    EQUAL(read(ends[0], &byte, 1), 1);
    pthread_cleanup_pop(false);
    return NULL;
}

int main(void) {
    EQUAL(pipe(ends), 0);
    REPEAT {
        sleeper = 0;
        pthread_t thread = start(block, NULL);
        AWAIT(sleeper && sleeps_in(sleeper, SYS_read));
        EQUAL(pthread_cancel(thread), 0);
        EQUAL(join(thread), PTHREAD_CANCELED);
        EQUAL(cleanups, turn + 1);
    }
}
