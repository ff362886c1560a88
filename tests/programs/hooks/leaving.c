/* Leaves its output to `exit`, and its other threads at work. */
#include "../../hazards/signals.h"

static void *chatter(void *nothing) {
    for (;;)
        RAW(SYS_getuid);
    return nothing;
}

int main(void) {
    start(chatter, NULL);
    start(chatter, NULL);
    usleep(10000);
    puts("last words");
    return 3;
}
