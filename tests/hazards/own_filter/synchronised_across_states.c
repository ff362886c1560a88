// TSYNC succeeds while the threads are in different states, and moves none of
// them to another's state.
#include "narrow.h"

static _Atomic bool running, installed;
static bool installer_narrows;

static void *bystander(void *unused) {
    if (!installer_narrows)
        narrow();
    running = true;
    AWAIT(installed);
    EQUAL(RAW(SYS_getppid), -EDOM);
    check_state(!installer_narrows);
    return NULL;
}

static void install(void) {
    pthread_t thread = start(bystander, NULL);
    AWAIT(running);
    if (installer_narrows)
        narrow();
    EQUAL(filter(CALLS(SYS_getppid), REFUSE(EDOM), SECCOMP_RET_ALLOW, SECCOMP_FILTER_FLAG_TSYNC), 0);
    installed = true;
    join(thread);
    check_state(installer_narrows);
}

int main(void) {
    EQUAL(in_child(install), 0);
    installer_narrows = true;
    EQUAL(in_child(install), 0);
}
