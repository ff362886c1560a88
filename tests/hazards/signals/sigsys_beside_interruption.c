// A blocked SIGSYS that arrives with a handled signal does not hide its EINTR.
#include "../signals.h"

HANDLER(nothing) {}

static void pause_twice(int report) {
    // The first call may take another path than the second.
    for (int call = 0; call < 2; call++) {
        EQUAL(write(report, "", 1), 1);
        FAILS(pause(), EINTR);
    }
    EQUAL(pending(), BIT(SIGSYS));
    _exit(0);
}

static void await_pause(pid_t child, int reports) {
    char byte;
    EQUAL(read(reports, &byte, 1), 1);
    AWAIT(sleeps_in(child, SYS_pause));
}

int main(void) {
    int reports[2];
    EQUAL(pipe(reports), 0);
    handle(SIGUSR1, nothing, 0, 0);
    set_blocked(BIT(SIGSYS));
    pid_t child = fork();
    if (!child)
        pause_twice(reports[1]);
    await_pause(child, reports[0]);
    EQUAL(kill(child, SIGUSR1), 0);
    await_pause(child, reports[0]);
    // Stopped, the child gets both signals at once.
    EQUAL(kill(child, SIGSTOP), 0);
    EQUAL(waitpid(child, NULL, WUNTRACED), child);
    CHECK(!kill(child, SIGSYS) && !kill(child, SIGUSR1) && !kill(child, SIGCONT));
    EQUAL(status_of(child), 0);
}
