// The signals that an interposer needs for itself still kill by default, can be
// ignored, and wait while they are blocked.
#include "../signals.h"

static int sent;

static void by_default(void) {
    kill(getpid(), sent);
}

static void ignored(void) {
    signal(sent, SIG_IGN);
    REPEAT {
        EQUAL(kill(getpid(), sent), 0);
        probe();
    }
    EQUAL(handler_of(sent), SIG_IGN);
}

static void held_then_dropped(void) {
    set_blocked(BIT(sent));
    EQUAL(kill(getpid(), sent), 0);
    probe();
    EQUAL(pending(), BIT(sent));
    signal(sent, SIG_IGN);
    signal(sent, SIG_DFL);
    set_blocked(0);
}

static void held_then_released(void) {
    set_blocked(BIT(sent));
    EQUAL(kill(getpid(), sent), 0);
    set_blocked(0);
}

int main(void) {
    const int signals[] = {SIGSYS, SIGSEGV, SIGBUS, SIGILL, SIGTRAP};
    for (int at = 0; at < COUNT(signals); at++) {
        sent = signals[at];
        EQUAL(in_child(by_default), sent);
        EQUAL(in_child(ignored), 0);
        EQUAL(in_child(held_then_dropped), 0);
        EQUAL(in_child(held_then_released), sent);
    }
}
