// Under a 2 kHz timer every call runs exactly once, the policy holds in the
// handler, and no signal arrives while it is blocked.
#include "../signals.h"
#include "../sites.h"

SITES(seek, LOAD(SYS_lseek), "");

static volatile int ticks;
static volatile bool masked;

HANDLER(tick) {
    CHECK(!masked);
    ticks++;
    probe();
}

int main(void) {
    int file = memfd_create("counter", 0);
    handle(SIGALRM, tick, 0, 0);
    set_timer(true);
    for (long calls = 1; ticks < scaled(600); calls++) {
        EQUAL(seek[calls % FORMS](file, 1, SEEK_CUR), calls);
        set_blocked(BIT(SIGALRM));
        masked = true;
        probe();
        masked = false;
        set_blocked(0);
    }
    set_timer(false);
}
