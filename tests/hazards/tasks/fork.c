// A forked child keeps the policy, mask, handlers and alternate stack, and has
// nothing pending.
#include "../signals.h"
#include "../sites.h"

SITES(forks, LOAD(SYS_fork), "");

static stack_t stack;

HANDLER(handler) {}

static void check_inheritance(void) {
    probe();
    EQUAL(blocked(), BIT(SIGSYS));
    EQUAL(pending(), 0);
    EQUAL(handler_of(SIGSYS), handler);
    EQUAL(alternate_stack().ss_sp, stack.ss_sp);
    _exit(0);
}

int main(void) {
    stack = use_alternate_stack(16 * PAGE, 0);
    handle(SIGSYS, handler, 0, 0);
    set_blocked(BIT(SIGSYS));
    EQUAL(raise(SIGSYS), 0);
    for (int form = 0; form < FORMS; form++) REPEAT {
        EQUAL(in_child(check_inheritance), 0);
        pid_t child = forks[form](0, 0, 0);
        if (!child)
            check_inheritance();
        EQUAL(status_of(child), 0);
    }
}
