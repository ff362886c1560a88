// With every signal blocked, calls work and the mask reads back as it was set.
// A SIGSYS that is raised meanwhile stays pending until it is unblocked.
#include "../signals.h"

static volatile int deliveries;

HANDLER(count) {
    deliveries++;
}

int main(void) {
    handle(SIGSYS, count, 0, 0);
    REPEAT {
        set_blocked(~0UL);
        EQUAL(blocked(), ~(BIT(SIGKILL) | BIT(SIGSTOP)));
        EQUAL(raise(SIGSYS), 0);
        EQUAL(raise(SIGSYS), 0);
        probe();
        EQUAL(pending(), BIT(SIGSYS));
        EQUAL(deliveries, turn);
        set_blocked(0);
        EQUAL(deliveries, turn + 1);
        EQUAL(pending(), 0);
    }
}
