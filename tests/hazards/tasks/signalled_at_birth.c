// A signal that is waiting when a task first runs finds the policy in force.
#include "../signals.h"

static _Atomic bool handled;

HANDLER(first_thing) {
    probe();
    handled = true;
}

static int await_handler(void *unused) {
    AWAIT(handled);
    return 0;
}

int main(void) {
    char *stack = map(16 * PAGE, PROT_READ | PROT_WRITE) + 16 * PAGE;
    const int kinds[] = {SIGCHLD, CLONE_VM | SIGCHLD, CLONE_VM | CLONE_SIGHAND | SIGCHLD};
    handle(SIGUSR1, first_thing, 0, 0);
    // On one CPU the signal is nearly always sent before the child runs.
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    for (int turn = 0; turn < scaled(300); turn++) {
        handled = false;
        // Unlike pthread_create, this blocks no signals around the call.
        pid_t child = clone(await_handler, stack, kinds[turn % COUNT(kinds)], NULL);
        EQUAL(kill(child, SIGUSR1), 0);
        EQUAL(status_of(child), 0);
    }
}
