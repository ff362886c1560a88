// A handler runs with its own flags, never with those of the action that
// another thread is swapping it for.
#include "../signals.h"

static stack_t alternate;
static _Atomic bool swapping, done;

HANDLER(on_alternate_stack) {
    CHECK(runs_on(alternate));
}

HANDLER(on_ordinary_stack) {
    CHECK(!runs_on(alternate));
}

static void *swap_actions(void *unused) {
    while (!done) {
        handle(SIGUSR1, on_alternate_stack, SA_ONSTACK, 0);
        handle(SIGUSR1, on_ordinary_stack, 0, 0);
        swapping = true;
    }
    return NULL;
}

int main(void) {
    alternate = use_alternate_stack(16 * PAGE, 0);
    pthread_t swapper = start(swap_actions, NULL);
    AWAIT(swapping);
    for (int round = 0; round < scaled(15000); round++)
        EQUAL(raise(SIGUSR1), 0);
    done = true;
    join(swapper);
}
