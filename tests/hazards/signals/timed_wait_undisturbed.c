// After the first, an ignored or blocked signal does not even wake a timed wait, whose timer so runs on.
#include "timed_waits.h"

HANDLER(nothing) {}

static long times_slept(pid_t task) {
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char path[64], text[8192] = "";
    snprintf(path, sizeof path, "/proc/%d/status", task);
    int file = open(path, O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && !close(file) && strstr(text, field));
    return atol(strstr(text, field) + strlen(field));
}

static void check(long number, int unnoticed, bool is_ignored) {
    int ready[2];
    EQUAL(pipe(ready), 0);
    pid_t waiter = fork();
    if (!waiter) {
        if (is_ignored)
            signal(unnoticed, SIG_IGN);
        else
            set_blocked(BIT(unnoticed));
        EQUAL(kill(getpid(), unnoticed), 0);
        // The second call finds its site rewritten.
        EQUAL(wait_in(number, number == SYS_read), 0);
        EQUAL(write(ready[1], "", 1), 1);
        EQUAL(wait_in(number, 1000000), -EINTR);
        EQUAL(pending(), is_ignored ? 0 : BIT(unnoticed));
        _exit(0);
    }
    char byte;
    CHECK(!close(ready[1]) && read(ready[0], &byte, 1) == 1 && !close(ready[0]));
    AWAIT(sleeps_in(waiter, number));
    long before = times_slept(waiter);
    EQUAL(kill(waiter, unnoticed), 0);
    AWAIT(sleeps_in(waiter, number));
    long after = times_slept(waiter);
    EQUAL(kill(waiter, SIGUSR1), 0);
    EQUAL(status_of(waiter), 0);
    // The kernel writes the remaining time back for these, so waking them does no harm.
    if (number != SYS_select && number != SYS_pselect6)
        EQUAL(after, before);
}

int main(void) {
    const int reserved[] = {SIGSYS, SIGSEGV, SIGBUS};
    handle(SIGUSR1, nothing, 0, 0);
    for (int index = 0; index < 2 * COUNT(timed_calls); index++)
        if (is_built_in(timed_calls[index / 2]))
            check(timed_calls[index / 2], reserved[index % 3], index % 2);
}
