// A handler that interrupts a call sees the program's own registers: just past
// the site with EINTR, or at the site with its number if the call will restart.
#include "../signals.h"
#include "../sites.h"

#define RECORD "mov %rsp, %r8\n lea 1f(%rip), %r9\n"

SITES(reads, RECORD LOAD(SYS_read), "1:\n");

static int ends[2];
static bool restarts;
static char byte;

HANDLER(inspect) {
    EQUAL(REGISTER(context, RIP), REGISTER(context, R9) - (restarts ? 2 : 0));
    EQUAL(REGISTER(context, RAX), restarts ? SYS_read : -EINTR);
    EQUAL(REGISTER(context, RSP), REGISTER(context, R8));
    EQUAL(REGISTER(context, RCX), REGISTER(context, R9));
    EQUAL(REGISTER(context, RDI), ends[0]);
    EQUAL(REGISTER(context, RSI), &byte);
    if (restarts)
        EQUAL(write(ends[1], "x", 1), 1);
}

int main(void) {
    EQUAL(pipe(ends), 0);
    for (int form = 0; form < FORMS; form++) REPEAT {
        restarts = turn % 2;
        handle(SIGUSR1, inspect, restarts ? SA_RESTART : 0, 0);
        pthread_t thread = interrupt(SYS_read);
        EQUAL(reads[form](ends[0], (long)&byte, 1), restarts ? 1 : -EINTR);
        join(thread);
    }
}
