// The program's SIGSYS handler gets what is sent to it, and nothing else.
#include "../signals.h"

static siginfo_t last;
static volatile int deliveries;

HANDLER(record) {
    last = *info;
    deliveries++;
    EQUAL(blocked(), BIT(SIGSYS));
    probe();
}

int main(void) {
    EQUAL(handler_of(SIGSYS), SIG_DFL);
    handle(SIGSYS, record, 0, 0);
    REPEAT {
        probe();
        EQUAL(raise(SIGSYS), 0);
        EQUAL(last.si_code, SI_TKILL);
        EQUAL(kill(getpid(), SIGSYS), 0);
        EQUAL(last.si_code, SI_USER);
        EQUAL(last.si_pid, getpid());
        EQUAL(sigqueue(getpid(), SIGSYS, (union sigval){.sival_int = turn}), 0);
        EQUAL(last.si_value.sival_int, turn);
        EQUAL(deliveries, 3 * turn + 3);
    }
}
