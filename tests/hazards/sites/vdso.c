// The vDSO makes real calls for the clocks that it can't read itself.
#include "../hazard.h"
#include <time.h>

static long nanoseconds(clockid_t clock) {
    struct timespec now;
    EQUAL(clock_gettime(clock, &now), 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void) {
    struct timespec unused;
    REPEAT {
        long before = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        AWAIT(nanoseconds(CLOCK_THREAD_CPUTIME_ID) > before);
        EQUAL(clock_getres(CLOCK_PROCESS_CPUTIME_ID, &unused), 0);
        FAILS(clock_gettime(1000, &unused), EINVAL);
        CHECK(nanoseconds(CLOCK_MONOTONIC) > 0);
    }
}
