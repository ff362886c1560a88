// A signal that comes just as a call begins either runs its handler first or
// interrupts the call. It is never held back while the call sleeps.
#include "../signals.h"
#include "../sites.h"

SITES(reads, LOAD(SYS_read), "");

static int ends[2];

HANDLER(wake) {
    EQUAL(RAW(SYS_write, ends[1], "x", 1), 1);
}

int main(void) {
    char byte;
    EQUAL(pipe(ends), 0);
    handle(SIGALRM, wake, SA_RESTART, 0);
    for (int turn = 0; turn < scaled(3000); turn++) {
        struct itimerval once = {.it_value.tv_usec = 1 + turn % 23};
        EQUAL(setitimer(ITIMER_REAL, &once, NULL), 0);
        EQUAL(reads[turn % FORMS](ends[0], (long)&byte, 1), 1);
    }
}
