// An action reads back as it was set, in exactly 32 bytes, for every signal.
#include "../signals.h"

static void restorer(void) {}
HANDLER(handler) {}

int main(void) {
    // A site in libc, so that every way of rewriting has one to show.
    CHECK(getppid() > 0);
    for (int signal = 1; signal <= 64; signal++) {
        struct kernel_action set = {handler, SA_RESTORER | SA_NODEFER | SA_RESETHAND, restorer,
                                    BIT(SIGSYS) | BIT(SIGSEGV) | BIT(64)};
        set.flags |= signal % 2 ? SA_SIGINFO | SA_ONSTACK : SA_RESTART;
        struct { struct kernel_action action; long beyond; } old = {.beyond = 42};
        bool fixed = signal == SIGKILL || signal == SIGSTOP;
        EQUAL(RAW(SYS_rt_sigaction, signal, &set, NULL, 8), fixed ? -EINVAL : 0);
        if (fixed)
            continue;
        // The new action and the old may share their memory.
        EQUAL(RAW(SYS_rt_sigaction, signal, &old, &old, 8), 0);
        EQUAL(old.action.handler, handler);
        EQUAL(old.action.flags, set.flags);
        EQUAL(old.action.restorer, restorer);
        EQUAL(old.action.mask, set.mask);
        EQUAL(old.beyond, 42);
        EQUAL(RAW(SYS_rt_sigaction, signal, NULL, &old, 8), 0);
        EQUAL(old.action.handler, SIG_DFL);
    }
    // The kernel drops flags that it does not know, and signals that can't be blocked.
    struct kernel_action odd = {handler, 0x400, NULL, ~0UL};
    EQUAL(RAW(SYS_rt_sigaction, SIGSYS, &odd, NULL, 8), 0);
    EQUAL(RAW(SYS_rt_sigaction, SIGSYS, NULL, &odd, 8), 0);
    EQUAL(odd.flags, 0);
    EQUAL(odd.mask, ~(BIT(SIGKILL) | BIT(SIGSTOP)));
}
