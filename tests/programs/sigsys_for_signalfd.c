/* Leaves a SIGSYS pending while a signalfd watches for it. */
#include "../hazards/signals.h"
#include <sys/signalfd.h>

int main(void)
{
    sigset_t watched = set_of(BIT(SIGSYS));
    set_blocked(BIT(SIGSYS));
    CHECK(signalfd(-1, &watched, 0) >= 0);
    EQUAL(kill(getpid(), SIGSYS), 0);
    EQUAL(pending(), BIT(SIGSYS));
}
