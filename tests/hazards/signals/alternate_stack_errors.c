// sigaltstack reads back what was set, and refuses what the kernel refuses.
#include "../signals.h"

static stack_t stack;

HANDLER(change_while_in_use) {
    FAILS(sigaltstack(&stack, NULL), EPERM);
    FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
}

int main(void) {
    handle(SIGUSR1, change_while_in_use, SA_ONSTACK, 0);
    REPEAT {
        stack_t old = alternate_stack();
        CHECK(!old.ss_sp && !old.ss_size && old.ss_flags == SS_DISABLE);
        stack = use_alternate_stack(16 * PAGE, 0);
        FAILS(sigaltstack(&(stack_t){stack.ss_sp, 0, 1024}, NULL), ENOMEM);
        FAILS(sigaltstack(&(stack_t){stack.ss_sp, 4, stack.ss_size}, NULL), EINVAL);
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(sigaltstack(&(stack_t){&old, SS_DISABLE, 1}, &old), 0);
        CHECK(old.ss_sp == stack.ss_sp && old.ss_size == stack.ss_size && !old.ss_flags);
        probe();
    }
}
