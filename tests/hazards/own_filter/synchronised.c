// A filter installed with TSYNC binds a thread that is already running, and
// that thread's fresh sites spend nothing that the filter forbids.
#include "filter.h"

static _Atomic bool running, installed;

static void *bystander(void *unused) {
    running = true;
    AWAIT(installed);
    probe_fresh_sites();
    EQUAL(status_field("Seccomp:"), SECCOMP_MODE_FILTER);
    return NULL;
}

int main(void) {
    pthread_t thread = start(bystander, NULL);
    AWAIT(running);
    EQUAL(filter(CALLS(SYS_mprotect), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW,
                 SECCOMP_FILTER_FLAG_TSYNC), 0);
    installed = true;
    join(thread);
}
