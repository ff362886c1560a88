// A handler runs on the program's alternate stack if it asked for that and
// there is one, and otherwise just below the interrupted frame.
#include "../signals.h"

static stack_t stack;
static volatile int deliveries;

HANDLER(on_own_stack) {
    long depth = REGISTER(context, RSP) - (long)__builtin_frame_address(0);
    CHECK(depth > 128 && depth < 4 * PAGE);
    EQUAL((long)__builtin_frame_address(0) % 16, 0);
    deliveries++;
    probe();
}

HANDLER(on_alternate_stack) {
    CHECK(runs_on(stack));
    CHECK((size_t)((char *)context - (char *)stack.ss_sp) < stack.ss_size);
    EQUAL(alternate_stack().ss_flags, SS_ONSTACK);
    // A nested handler stays on this stack, below this frame.
    EQUAL(raise(SIGUSR2), 0);
}

static void *try_each(void *unused) {
    EQUAL(alternate_stack().ss_flags, SS_DISABLE);
    handle(SIGUSR2, on_own_stack, SA_ONSTACK, 0);
    REPEAT EQUAL(raise(SIGUSR2), 0);
    stack = use_alternate_stack(16 * PAGE, 0);
    handle(SIGUSR1, on_alternate_stack, SA_ONSTACK, 0);
    REPEAT EQUAL(raise(SIGUSR1), 0);
    handle(SIGUSR2, on_own_stack, 0, 0);
    REPEAT EQUAL(raise(SIGUSR2), 0);
    return NULL;
}

int main(void) {
    try_each(NULL);
    join(start(try_each, NULL));
    EQUAL(deliveries, 24);
}
