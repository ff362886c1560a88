// A handler returns through the program's own restorer, whose rt_sigreturn is
// a site like any other.
#include "../signals.h"
#include "../sites.h"

SITES(restorers, "incl returns(%rip)\n" LOAD(SYS_rt_sigreturn), "");

volatile int returns;
static site *restorer;

HANDLER(handler) {
    EQUAL(__builtin_return_address(0), restorer);
    probe();
}

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        restorer = restorers[form];
        struct kernel_action action = {handler, SA_SIGINFO | SA_RESTORER, (void *)restorer, ~0UL};
        EQUAL(RAW(SYS_rt_sigaction, SIGUSR1, &action, NULL, 8), 0);
        EQUAL(raise(SIGUSR1), 0);
        EQUAL(returns, 4 * form + turn + 1);
        EQUAL(blocked(), 0);
    }
}
