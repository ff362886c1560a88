// SA_RESETHAND runs a handler once, and SA_NODEFER lets it interrupt itself.
#include "../signals.h"

static volatile int depth;
static int sent;

HANDLER(once) {
    EQUAL(handler_of(signal), SIG_DFL);
    EQUAL(blocked(), BIT(signal));
    depth++;
}

HANDLER(reenter) {
    EQUAL(blocked(), 0);
    if (++depth < 20)
        EQUAL(raise(signal), 0);
    EQUAL(depth, 20);
    probe();
}

static void raise_again(void) {
    raise(sent);
}

int main(void) {
    const int signals[] = {SIGUSR1, SIGSYS, SIGSEGV};
    for (int at = 0; at < COUNT(signals); at++) REPEAT {
        sent = signals[at];
        depth = 0;
        handle(sent, once, SA_RESETHAND, 0);
        EQUAL(raise(sent), 0);
        EQUAL(depth, 1);
        EQUAL(in_child(raise_again), sent);
        handle(sent, reenter, SA_NODEFER, 0);
        EQUAL(raise(sent), 0);
        EQUAL(depth, 20);
    }
}
