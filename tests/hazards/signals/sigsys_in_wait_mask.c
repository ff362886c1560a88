// Calls that swap the mask while they wait may block SIGSYS, or wait for it.
// The handler runs under that mask, and the old one is back afterwards.
#include "../signals.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static volatile unsigned long seen, saved;

HANDLER(record) {
    seen = blocked();
    saved = ((ucontext_t *)context)->uc_sigmask.__val[0];
    probe();
}

static int wait_with(int call, sigset_t mask) {
    struct epoll_event event;
    switch (call) {
    case 0: return sigsuspend(&mask);
    case 1: return ppoll(NULL, 0, NULL, &mask);
    case 2: return pselect(0, NULL, NULL, NULL, NULL, &mask);
    case 3: return epoll_pwait(epoll_create1(0), &event, 1, -1, &mask);
    default: return syscall(SYS_epoll_pwait2, epoll_create1(0), &event, 1, NULL, &mask, 8);
    }
}

int main(void) {
    const int signals[] = {SIGUSR1, SIGSYS};
    for (int at = 0; at < COUNT(signals); at++)
        for (int call = 0; call < 5; call++) REPEAT {
            int signal = signals[at];
            handle(signal, record, 0, 0);
            set_blocked(BIT(signal));
            EQUAL(raise(signal), 0);
            seen = 0;
            FAILS(wait_with(call, set_of(~BIT(signal))), EINTR);
            EQUAL(seen, ~(BIT(SIGKILL) | BIT(SIGSTOP)));
            EQUAL(saved, BIT(signal));
            EQUAL(blocked(), BIT(signal));
        }
}
