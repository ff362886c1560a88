// A handler can make calls on an alternate stack that has no room for a second
// signal frame.
#include "../signals.h"

static volatile size_t used;
static stack_t stack;

HANDLER(measure) {
    used = (char *)stack.ss_sp + stack.ss_size - (char *)__builtin_frame_address(0);
}

HANDLER(make_calls) {
    CHECK(runs_on(stack));
    probe();
    used = 0;
}

int main(void) {
    stack = use_alternate_stack(16 * PAGE, 0);
    handle(SIGUSR1, measure, SA_ONSTACK, 0);
    EQUAL(raise(SIGUSR1), 0);
    // The kernel accepts no less than 2 KiB.
    stack = use_alternate_stack(used + 768 > 2048 ? used + 768 : 2048, 0);
    handle(SIGUSR1, make_calls, SA_ONSTACK, 0);
    REPEAT EQUAL(raise(SIGUSR1), 0);
    EQUAL(used, 0);
}
