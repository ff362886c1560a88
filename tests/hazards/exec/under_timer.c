// An exec gets through although signals come faster than its environment is read.
#include "again.h"
#include <time.h>

static int ticks;

HANDLER(tick) {
    CHECK(++ticks < 500);
}

int main(int argc, char **argv) {
    if (is_again(argc, argv))
        return 0;
    int count = scaled(40000);
    char **variables = calloc(count + 1, sizeof *variables);
    for (int at = 0; at < count; at++)
        variables[at] = "NAME=value";

    // Exec deletes this timer, and the next program ignores a last SIGURG.
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct timespec period = {0, 1000000000 / scaled(5000)};
    handle(SIGURG, tick, 0, 0);
    EQUAL(raise(SIGURG), 0);
    EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    EQUAL(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL), 0);
    EQUAL(execve(argv[0], AGAIN(argv), variables), 0);
}
