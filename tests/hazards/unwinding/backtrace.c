// backtrace() in a handler reaches the callers of the interrupted code,
// whichever instruction of a call the signal struck.
// needs glibc: musl has no backtrace
#include "../signals.h"
#include "../sites.h"
#include <execinfo.h>

EVERY_KIND(sites, "", "");

static void *volatile caller;
static volatile int samples;

HANDLER(sample) {
    void *frames[32];
    int count = backtrace(frames, COUNT(frames));
    bool found = !caller;
    while (count--)
        found |= frames[count] == caller;
    CHECK(found);
    samples++;
}

__attribute__((noinline)) static void make_calls(void) {
    // First, as this passes stubs that a static program has no unwind tables for.
    int wanted = scaled(500);
    caller = __builtin_return_address(0);
    while (samples < wanted)
        for (int kind = 0; kind < KINDS; kind++)
            if (kind % FORMS != UNDESCRIBED)
                sites[kind]((long)probe_path, 0700, 0);
    set_timer(false);
    pthread_t thread = interrupt(SYS_pause);
    FAILS(pause(), EINTR);
    caller = NULL;
    join(thread);
}

int main(void) {
    // The first use loads the unwinder, which a handler could not do safely.
    sample(0, NULL, NULL);
    handle(SIGALRM, sample, 0, 0);
    handle(SIGUSR1, sample, 0, 0);
    set_timer(true);
    make_calls();
}
