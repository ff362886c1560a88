// A handler whose sa_mask blocks everything can still make calls.
#include "../signals.h"

static volatile int deliveries;

HANDLER(count) {
    deliveries++;
}

HANDLER(with_all_blocked) {
    int before = deliveries;
    CHECK(blocked() & BIT(SIGSYS));
    probe();
    EQUAL(raise(SIGSYS), 0);
    EQUAL(deliveries, before);
}

int main(void) {
    handle(SIGSYS, count, 0, 0);
    handle(SIGUSR1, with_all_blocked, 0, ~0UL);
    REPEAT {
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(deliveries, turn + 1);
        EQUAL(blocked(), 0);
    }
}
