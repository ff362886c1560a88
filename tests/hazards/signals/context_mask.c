// A handler sees the interrupted mask in its context, and may edit it there.
#include "../signals.h"

static const unsigned long edited = BIT(SIGSYS) | BIT(SIGSEGV) | BIT(SIGUSR2);
static volatile unsigned long expected;

HANDLER(toggle) {
    unsigned long *mask = ((ucontext_t *)context)->uc_sigmask.__val;
    EQUAL(*mask, expected);
    *mask = expected ^= edited;
}

int main(void) {
    handle(SIGUSR1, toggle, 0, 0);
    REPEAT {
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(blocked(), turn % 2 ? 0 : edited);
        probe();
    }
}
