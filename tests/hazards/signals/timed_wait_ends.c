// A timed wait ends, and not early, while ignored and blocked signals keep coming.
#include "timed_waits.h"
#include <time.h>

#define MILLISECONDS 20

static long now(void) {
    struct timespec time;
    EQUAL(RAW(SYS_clock_gettime, CLOCK_MONOTONIC, &time), 0);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

int main(void) {
    signal(SIGSYS, SIG_IGN);
    set_blocked(BIT(SIGBUS));
    pid_t waiter = fork();
    if (!waiter) {
        for (int index = 0; index < COUNT(timed_calls); index++) {
            if (!is_built_in(timed_calls[index]))
                continue;
            long start = now();
            EQUAL(wait_in(timed_calls[index], MILLISECONDS), 0);
            // A socket counts in ticks, of which the first may be nearly over.
            CHECK(now() - start >= (MILLISECONDS - (timed_calls[index] == SYS_read) * 10) * 1000);
        }
        probe();
        _exit(0);
    }
    int status;
    for (int sent = 0; !waitpid(waiter, &status, WNOHANG); sent++) {
        EQUAL(kill(waiter, sent < 20000 ? SIGSYS : SIGKILL), 0);
        if (sent % 64 == 63)
            EQUAL(kill(waiter, SIGBUS), 0);
        usleep(1000);
    }
    EQUAL(status, 0);
}
