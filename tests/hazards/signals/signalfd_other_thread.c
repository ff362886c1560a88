// A thread that waits for a signalfd gets a SIGSYS that the kernel gave to a running thread.
#include "../signals.h"
#include <poll.h>
#include <sys/signalfd.h>

static int file;
static _Atomic pid_t reader;

static void *receive(void *number) {
    struct signalfd_siginfo info;
    reader = gettid();
    if ((long)number == SYS_poll)
        EQUAL(poll(&(struct pollfd){file, POLLIN}, 1, -1), 1);
    EQUAL(read(file, &info, sizeof info), sizeof info);
    CHECK(info.ssi_signo == SIGSYS && info.ssi_code == SI_USER && info.ssi_pid == getpid());
    return NULL;
}

int main(void) {
    sigset_t set = set_of(BIT(SIGSYS));
    set_blocked(BIT(SIGSYS));
    file = signalfd(-1, &set, 0);
    REPEAT {
        long number = turn % 2 ? SYS_poll : SYS_read;
        reader = 0;
        pthread_t thread = start(receive, (void *)number);
        AWAIT(reader && sleeps_in(reader, number));
        EQUAL(kill(getpid(), SIGSYS), 0);
        join(thread);
        EQUAL(pending(), 0);
    }
}
