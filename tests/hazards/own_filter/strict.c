// Strict mode allows read, write and exit, and kills for anything else.
// unlearnable: it makes other calls once a policy's filter is in place
#include "filter.h"

static int ends[2];

static void within_bounds(void) {
    char byte;
    // No thread that has a filter can enter strict mode, whoever installed it.
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER) {
        FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
        return;
    }
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), 0);
    REPEAT {
        EQUAL(RAW(SYS_write, ends[1], "x", 1), 1);
        EQUAL(RAW(SYS_read, ends[0], &byte, 1), 1);
    }
}

static void exits(void) {
    within_bounds();
    RAW(SYS_exit, 0);
}

static void oversteps(void) {
    within_bounds();
    RAW(SYS_getpid);
}

int main(void) {
    EQUAL(pipe(ends), 0);
    EQUAL(in_child(exits), 0);
    EQUAL(in_child(oversteps), prctl(PR_GET_SECCOMP) ? 0 : SIGKILL);
    probe();
}
