// Handlers may switch to other stacks and return in any order, as a preemptive
// user-level scheduler has them do.
// needs glibc: musl has no swapcontext
#include "../signals.h"

enum { FIBRES = 3 };
static ucontext_t scheduler, fibres[FIBRES];
static int current, finished;

HANDLER(preempt) {
    EQUAL(swapcontext(&fibres[current], &scheduler), 0);
}

static void fibre(void) {
    REPEAT {
        int self = current;
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(current, self);
        EQUAL(blocked(), 0);
        probe();
    }
    finished++;
}

int main(void) {
    handle(SIGUSR1, preempt, 0, 0);
    for (int at = 0; at < FIBRES; at++) {
        getcontext(&fibres[at]);
        fibres[at].uc_stack = (stack_t){map(16 * PAGE, PROT_READ | PROT_WRITE), 0, 16 * PAGE};
        fibres[at].uc_link = &scheduler;
        makecontext(&fibres[at], fibre, 0);
    }
    for (; finished < FIBRES; current = (current + 1) % FIBRES)
        EQUAL(swapcontext(&scheduler, &fibres[current]), 0);
}
