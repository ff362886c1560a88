// A thread and a handler set up before the program's entry point are under the
// policy after it.
// unlearnable: the thread's first calls may fall on either side of the entry point
// needs glibc: musl runs no .preinit_array
#include "../signals.h"

static pthread_t early;
static _Atomic bool started;

HANDLER(handler) {
    probe();
}

static void *await_start(void *unused) {
    AWAIT(started);
    REPEAT probe();
    return NULL;
}

static void set_up(void) {
    handle(SIGUSR1, handler, 0, ~0UL);
    early = start(await_start, NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*before_entry)(void) = set_up;

int main(void) {
    started = true;
    join(early);
    REPEAT EQUAL(raise(SIGUSR1), 0);
}
