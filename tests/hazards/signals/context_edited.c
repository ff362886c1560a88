// A handler may push a call onto the interrupted thread, as Go's preemption
// does, and change the result of the call that it interrupted.
#include "../signals.h"
#include "../sites.h"

SITES(pauses, LOAD(SYS_pause), "");
ASSEMBLE("injected: add %rdx, %rax\n ret");
void injected(void);

HANDLER(inject) {
    REGISTER(context, RSP) -= 8;
    *(long *)REGISTER(context, RSP) = REGISTER(context, RIP);
    REGISTER(context, RIP) = (long)injected;
    REGISTER(context, RAX) = 40;
    REGISTER(context, RDX) = 2;
}

int main(void) {
    use_alternate_stack(16 * PAGE, 0);
    handle(SIGUSR1, inject, SA_ONSTACK, 0);
    for (int form = 0; form < FORMS; form++) REPEAT {
        pthread_t thread = interrupt(SYS_pause);
        EQUAL(pauses[form](0, 0, 0), 42);
        join(thread);
        probe();
    }
}
