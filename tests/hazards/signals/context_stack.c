// A handler sees the program's alternate stack in its context, and may edit it.
#include "../signals.h"

static stack_t current, next;

HANDLER(swap_stack) {
    stack_t *saved = &((ucontext_t *)context)->uc_stack;
    EQUAL(saved->ss_sp, current.ss_sp);
    EQUAL(saved->ss_size, current.ss_size);
    *saved = next;
}

int main(void) {
    handle(SIGUSR1, swap_stack, 0, 0);
    REPEAT {
        next = (stack_t){map(16 * PAGE, PROT_READ | PROT_WRITE), 0, 16 * PAGE};
        EQUAL(raise(SIGUSR1), 0);
        current = alternate_stack();
        EQUAL(current.ss_sp, next.ss_sp);
        probe();
    }
}
