// A signalfd reads SIGSYS, SIGSEGV and SIGBUS like any blocked signal, each once and whole.
#include "../signals.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/uio.h>

static const int reserved[] = {SIGBUS, SIGSEGV, SIGSYS};

static bool is_readable(int file) {
    return poll(&(struct pollfd){file, POLLIN}, 1, 0) == 1;
}

static struct signalfd_siginfo next(int file, int signal, int code, pid_t sender) {
    struct signalfd_siginfo info;
    EQUAL(read(file, &info, sizeof info), sizeof info);
    EQUAL(info.ssi_signo, signal);
    EQUAL(info.ssi_code, code);
    EQUAL(info.ssi_pid, sender);
    EQUAL(info.ssi_uid, getuid());
    CHECK(!is_readable(file) && !(pending() & BIT(signal)));
    return info;
}

// Has another process send the signal, once this one sleeps in that call.
static pid_t send_during(long number, int signal) {
    pid_t receiver = getpid(), sender = fork();
    if (sender)
        return sender;
    AWAIT(sleeps_in(receiver, number));
    _exit(kill(receiver, signal));
}

int main(void) {
    sigset_t set = set_of(BIT(SIGBUS) | BIT(SIGSEGV) | BIT(SIGSYS) | BIT(SIGUSR1));
    set_blocked(set.__val[0]);
    int file = signalfd(-1, &set, 0), watcher = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    EQUAL(epoll_ctl(watcher, EPOLL_CTL_ADD, file, &event), 0);
    for (int index = 0; index < COUNT(reserved); index++) {
        int signal = reserved[index];
        EQUAL(kill(getpid(), signal), 0);
        CHECK(is_readable(file) && epoll_wait(watcher, &event, 1, 0) == 1);
        next(file, signal, SI_USER, getpid());

        pid_t sender = send_during(SYS_read, signal);
        next(file, signal, SI_USER, sender);
        EQUAL(status_of(sender), 0);

        sender = send_during(SYS_epoll_wait, signal);
        EQUAL(syscall(SYS_epoll_wait, watcher, &event, 1, -1), 1);
        EQUAL(status_of(sender), 0);
        next(file, signal, SI_USER, sender);

        EQUAL(sigqueue(getpid(), signal, (union sigval){.sival_ptr = &set}), 0);
        EQUAL(next(file, signal, SI_QUEUE, getpid()).ssi_ptr, &set);
        probe();
    }

    struct signalfd_siginfo several[4];
    CHECK(!kill(getpid(), SIGUSR1) && !kill(getpid(), SIGSYS) && !kill(getpid(), SIGBUS));
    EQUAL(readv(file, &(struct iovec){several, sizeof several}, 1), 3 * sizeof *several);
    CHECK(several[0].ssi_signo == SIGBUS && several[1].ssi_signo == SIGSYS);
    CHECK(several[2].ssi_signo == SIGUSR1 && !is_readable(file));

    // Looking takes nothing away from another taker.
    CHECK(!kill(getpid(), SIGSEGV) && is_readable(file));
    EQUAL(sigwaitinfo(&set, NULL), SIGSEGV);
    CHECK(!is_readable(file));
}
