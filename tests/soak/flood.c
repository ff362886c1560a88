// Prints its pid and waits for a line. Then it passes narrow(), calls mkdir from
// more distinct sites than syscomb can count in place, so that each call is an
// event, and ends with a call that it makes nowhere else.
#include "../hazards/sites.h"

__attribute__((noipa)) void narrow(void) {
    __asm__ volatile(".nops 8");
}

int main(void) {
    char *pages = map(2 * PAGE, RWX);
    dprintf(1, "%d\n", getpid());
    EQUAL(getchar(), '\n');
    narrow();
    for (int offset = 0; offset < PAGE; offset++)
        for (int times = 0; times < 10; times++)
            probe_at(emit(pages + offset, SYS_mkdir));
    RAW(SYS_getpgrp);
    dprintf(1, "done\n");
}
