// A blocked SIGSYS can be collected by sigtimedwait, pending or not, and signalfd.
#include "../signals.h"
#include <sys/signalfd.h>

static void *send_later(void *unused) {
    AWAIT(sleeps_in(getpid(), SYS_rt_sigtimedwait));
    EQUAL(kill(getpid(), SIGSYS), 0);
    return NULL;
}

int main(void) {
    sigset_t set = set_of(BIT(SIGSYS));
    siginfo_t info;
    struct signalfd_siginfo record;
    set_blocked(BIT(SIGSYS));
    int file = signalfd(-1, &set, SFD_NONBLOCK);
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
    REPEAT {
        EQUAL(raise(SIGSYS), 0);
        EQUAL(read(file, &record, sizeof record), sizeof record);
        EQUAL(record.ssi_signo, SIGSYS);
        EQUAL(pending(), 0);
    }
}
