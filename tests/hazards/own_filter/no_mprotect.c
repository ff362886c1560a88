// Fresh sites work under a filter that refuses mprotect, or kills for it.
#include "filter.h"

static void refused(void) {
    answer(CALLS(SYS_mprotect), REFUSE(EACCES));
    probe_fresh_sites();
    REPEAT FAILS(mprotect(NULL, 0, PROT_NONE), EACCES);
}

static void fatal(void) {
    answer(CALLS(SYS_mprotect), SECCOMP_RET_KILL_PROCESS);
    probe_fresh_sites();
}

static void fatal_and_called(void) {
    fatal();
    mprotect(NULL, 0, PROT_NONE);
}

int main(void) {
    EQUAL(in_child(refused), 0);
    EQUAL(in_child(fatal), 0);
    EQUAL(in_child(fatal_and_called), SIGSYS);
}
