// Any series of changes to the mask reads back as the kernel would have it, also under a stream of
// signals, with one buffer for both sets, and when the old set cannot be stored.
#include "../signals.h"

static const unsigned long unblockable = BIT(SIGKILL) | BIT(SIGSTOP);
static const unsigned long reserved = BIT(SIGSYS) | BIT(SIGSEGV) | BIT(SIGBUS);
static volatile unsigned long before, after;

HANDLER(check) {
    unsigned long interrupted = *((ucontext_t *)context)->uc_sigmask.__val;
    CHECK(interrupted == before || interrupted == after);
    CHECK(!(interrupted & BIT(SIGALRM)));
}

int main(void) {
    handle(SIGALRM, check, 0, 0);
    struct itimerval often = {{0, 1000}, {0, 1000}};
    EQUAL(setitimer(ITIMER_REAL, &often, NULL), 0);
    for (int step = 0; step < (getenv("HAZARD_GUEST") ? 2000 : 20000); step++) {
        unsigned long set = (unsigned long)rand() << 33 ^ (unsigned long)rand() << 8 ^ rand();
        int how = rand() % 4, size = rand() % 16 ? 8 : 4;
        if (rand() % 8)
            set &= ~reserved;
        unsigned long shared = set, *old = rand() % 16 ? &shared : (unsigned long *)8;
        bool is_valid = how <= SIG_SETMASK && size == 8;
        if (is_valid)
            after = ~unblockable & (how == SIG_BLOCK ? before | set : how == SIG_UNBLOCK ? before & ~set : set);
        EQUAL(RAW(SYS_rt_sigprocmask, how, &shared, old, size), !is_valid ? -EINVAL : old == &shared ? 0 : -EFAULT);
        EQUAL(shared, is_valid && old == &shared ? before : set);
        before = after;
        EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, step % 64 ? NULL : (void *)8, &shared, 8), step % 64 ? 0 : -EFAULT);
        CHECK(step % 64 == 0 || shared == before);
    }
    probe();
}
