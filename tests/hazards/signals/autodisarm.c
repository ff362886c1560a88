// An SS_AUTODISARM stack is off while a handler runs on it, and back afterwards.
#include "../signals.h"

#undef SS_AUTODISARM
#define SS_AUTODISARM (int)(1U << 31)

static stack_t stack;

HANDLER(replace_stack) {
    CHECK(runs_on(stack));
    EQUAL(alternate_stack().ss_flags, SS_DISABLE);
    EQUAL(((ucontext_t *)context)->uc_stack.ss_flags, SS_AUTODISARM);
    use_alternate_stack(8 * PAGE, 0);
    probe();
}

int main(void) {
    stack = use_alternate_stack(16 * PAGE, SS_AUTODISARM);
    handle(SIGUSR1, replace_stack, SA_ONSTACK, 0);
    REPEAT {
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(alternate_stack().ss_sp, stack.ss_sp);
        EQUAL(alternate_stack().ss_flags, SS_AUTODISARM);
    }
}
