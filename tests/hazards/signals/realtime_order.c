// Queued signals all arrive, with their values and in the kernel's order,
// before the call that unblocks them returns.
#include "../signals.h"

static int arrived[12], count;

HANDLER(record) {
    CHECK(count < COUNT(arrived));
    arrived[count++] = info->si_value.sival_int;
    probe();
}

static void check_order(unsigned long handler_mask, const int *wanted) {
    count = 0;
    set_blocked(~0UL);
    for (int value = 0; value < 12; value++) {
        handle(SIGRTMIN + value % 3, record, 0, handler_mask);
        EQUAL(sigqueue(getpid(), SIGRTMIN + value % 3, (union sigval){.sival_int = value}), 0);
    }
    set_blocked(0);
    EQUAL(count, 12);
    for (int at = 0; at < 12; at++)
        EQUAL(arrived[at], wanted[at]);
}

int main(void) {
    REPEAT {
        check_order(~0UL, (int[]){0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
        // Unmasked, each signal interrupts the lower one's handler at its start.
        check_order(0, (int[]){2, 5, 8, 11, 1, 4, 7, 10, 0, 3, 6, 9});
    }
}
