// A return probe fires each time, whatever the thread does with its signals, and the policy holds after it.
#include "uprobe.h"

static volatile int ticks;

HANDLER(tick) {
    ticks++;
    probe();
}

__attribute__((noipa)) static long successor(long number) {
    return number + 1;
}

static void *run_probed(void *unused) {
    int counter = attach(successor, true, 0);
    unsigned long mask = blocked();
    REPEAT {
        EQUAL(successor(turn), turn + 1);
        probe();
    }
    EQUAL(hits(counter), 4);
    EQUAL(blocked(), mask);
    return NULL;
}

static void with_all_blocked(void) {
    set_blocked(-1);
    run_probed(NULL);
}

static void with_traps_ignored(void) {
    signal(SIGTRAP, SIG_IGN);
    run_probed(NULL);
    EQUAL(handler_of(SIGTRAP), SIG_IGN);
}

int main(void) {
    run_probed(NULL);
    join(start(run_probed, NULL));
    EQUAL(in_child(with_all_blocked), 0);
    EQUAL(in_child(with_traps_ignored), 0);
    handle(SIGTRAP, tick, 0, 0);
    run_probed(NULL);
    EQUAL(ticks, 0);

    handle(SIGALRM, tick, 0, 0);
    set_timer(true);
    while (ticks < scaled(100))
        EQUAL(successor(1), 2);
    set_timer(false);
}
