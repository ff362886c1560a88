// SIGTRAP keeps its default action, its one-shot handler, and being ignored.
#include "../signals.h"

static volatile int handled;

HANDLER(count) {
    handled++;
}

static void trap(void) {
    __asm__ volatile("int3" ::: "memory");
}

static void trap_though_ignored(void) {
    signal(SIGTRAP, SIG_IGN);
    EQUAL(kill(getpid(), SIGTRAP), 0);
    EQUAL(handler_of(SIGTRAP), SIG_IGN);
    trap();
}

int main(void) {
    EQUAL(handler_of(SIGTRAP), SIG_DFL);
    EQUAL(in_child(trap), SIGTRAP);
    EQUAL(in_child(trap_though_ignored), SIGTRAP);
    handle(SIGTRAP, count, SA_RESETHAND, 0);
    trap();
    EQUAL(handled, 1);
    EQUAL(handler_of(SIGTRAP), SIG_DFL);
    EQUAL(in_child(trap), SIGTRAP);
}
