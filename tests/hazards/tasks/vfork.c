// A vfork child shares its parent's memory and scribbles on its stack, but has
// its own mask and handlers.
#include "../signals.h"

static volatile int shared;

HANDLER(handler) {}

__attribute__((noinline)) static void child(int value) {
    volatile char scribble[2 * PAGE];
    for (size_t at = 0; at < sizeof scribble; at++)
        scribble[at] = 0x5a;
    probe();
    signal(SIGUSR1, SIG_IGN);
    signal(SIGSYS, SIG_IGN);
    set_blocked(~0UL);
    use_alternate_stack(16 * PAGE, 0);
    shared = value;
    if (value % 2)
        kill(getpid(), SIGKILL);
    _exit(0);
}

int main(void) {
    handle(SIGUSR1, handler, 0, 0);
    for (volatile int turn = 1; turn <= 4; turn++) {
        pid_t pid = vfork();
        if (!pid)
            child(turn);
        EQUAL(shared, turn);
        EQUAL(status_of(pid), turn % 2 ? SIGKILL : 0);
        EQUAL(handler_of(SIGUSR1), handler);
        EQUAL(handler_of(SIGSYS), SIG_DFL);
        EQUAL(blocked(), 0);
        EQUAL(alternate_stack().ss_flags, SS_DISABLE);
        EQUAL(raise(SIGUSR1), 0);
        probe();
    }
}
