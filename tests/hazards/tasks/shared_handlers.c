// Tasks that share memory share their handlers only under CLONE_SIGHAND.
#include "../signals.h"

static volatile int ran;

HANDLER(parents) {
    ran = 1;
}

HANDLER(childs) {
    ran = 2;
}

static int replace_handler(void *signal) {
    handle((long)signal, childs, 0, 0);
    return 0;
}

int main(void) {
    char *stack = map(16 * PAGE, PROT_READ | PROT_WRITE) + 16 * PAGE;
    REPEAT {
        long signal = turn < 2 ? SIGUSR1 : SIGSYS, shares = turn % 2 ? CLONE_SIGHAND : 0;
        handle(signal, parents, 0, 0);
        EQUAL(status_of(clone(replace_handler, stack, CLONE_VM | shares, (void *)signal)), 0);
        EQUAL(raise(signal), 0);
        EQUAL(ran, shares ? 2 : 1);
    }
}
