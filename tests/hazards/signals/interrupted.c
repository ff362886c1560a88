// A handler interrupts a blocked call, which restarts only under SA_RESTART.
#include "../signals.h"
#include "../sites.h"

SITES(reads, LOAD(SYS_read), "");

static int ends[2];

HANDLER(feed) {
    EQUAL(write(ends[1], "x", 1), 1);
    probe();
}

int main(void) {
    char byte;
    EQUAL(pipe(ends), 0);
    for (int form = 0; form < FORMS; form++) REPEAT {
        bool restarts = turn % 2 == 0;
        handle(SIGUSR1, feed, restarts ? SA_RESTART : 0, 0);
        pthread_t thread = interrupt(SYS_read);
        EQUAL(reads[form](ends[0], (long)&byte, 1), restarts ? 1 : -EINTR);
        join(thread);
        if (!restarts)
            EQUAL(read(ends[0], &byte, 1), 1);
    }
    handle(SIGUSR1, feed, SA_RESTART, 0);
    REPEAT {
        struct timespec left = {1000, 0};
        pthread_t thread = interrupt(SYS_nanosleep);
        EQUAL(RAW(SYS_nanosleep, &left, &left), -EINTR);
        CHECK(left.tv_sec > 0 && left.tv_sec <= 1000);
        join(thread);
    }
}
