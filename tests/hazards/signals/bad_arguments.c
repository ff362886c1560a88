// The calls that an interposer emulates refuse bad pointers and sizes as the
// kernel does, also while faults are blocked.
#include "../signals.h"

static void try_pointer(void *bad) {
    unsigned long mask = 0;
    EQUAL(RAW(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigaction, SIGSYS, NULL, bad, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, &mask, bad, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigpending, bad, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigsuspend, bad, 8), -EFAULT);
    EQUAL(RAW(SYS_rt_sigtimedwait, bad, NULL, NULL, 8), -EFAULT);
    EQUAL(RAW(SYS_ppoll, NULL, 0, NULL, bad, 8), -EFAULT);
    EQUAL(syscall(SYS_pselect6, 0, NULL, NULL, NULL, NULL, bad) ? errno : 0, EFAULT);
    EQUAL(RAW(SYS_sigaltstack, bad, NULL), -EFAULT);
    EQUAL(RAW(SYS_sigaltstack, NULL, bad), -EFAULT);
    EQUAL(RAW(SYS_clone3, bad, 64), -EFAULT);
}

int main(void) {
    char *pages = map(2 * PAGE, PROT_READ | PROT_WRITE);
    EQUAL(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
    void *past_the_end = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    unsigned long mask = 0;
    REPEAT {
        set_blocked(turn % 2 ? ~0UL : 0);
        try_pointer(pages + PAGE - 4);
        try_pointer(past_the_end);
        try_pointer((void *)(1UL << 62));
        try_pointer((void *)-4096L);
        EQUAL(RAW(SYS_rt_sigaction, 0, NULL, pages, 8), -EINVAL);
        EQUAL(RAW(SYS_rt_sigaction, 65, NULL, pages, 8), -EINVAL);
        EQUAL(RAW(SYS_rt_sigaction, SIGSYS, NULL, pages, 16), -EINVAL);
        EQUAL(RAW(SYS_rt_sigprocmask, 3, &mask, NULL, 8), -EINVAL);
        EQUAL(RAW(SYS_rt_sigprocmask, 3, NULL, &mask, 8), 0);
        EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, 4), -EINVAL);
        EQUAL(RAW(SYS_rt_sigsuspend, &mask, 4), -EINVAL);
    }
}
