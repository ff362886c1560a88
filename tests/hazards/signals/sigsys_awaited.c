// A blocked SIGSYS can be collected by sigtimedwait, pending or not.
#include "../signals.h"

static void *send_later(void *unused) {
    AWAIT(sleeps_in(getpid(), SYS_rt_sigtimedwait));
    EQUAL(kill(getpid(), SIGSYS), 0);
    return NULL;
}

int main(void) {
    sigset_t set = set_of(BIT(SIGSYS));
    siginfo_t info;
    set_blocked(BIT(SIGSYS));
    REPEAT {
        FAILS(sigtimedwait(&set, &info, &(struct timespec){0}), EAGAIN);
        EQUAL(kill(getpid(), SIGSYS), 0);
        EQUAL(sigtimedwait(&set, &info, &(struct timespec){0}), SIGSYS);
        EQUAL(info.si_pid, getpid());

        pthread_t sender = start(send_later, NULL);
        EQUAL(sigwaitinfo(&set, &info), SIGSYS);
        join(sender);
        probe();
    }
}
