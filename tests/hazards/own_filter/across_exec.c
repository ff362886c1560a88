// A filter survives exec, and the next program's fresh sites work under it. This
// one forbids calls that no dynamic loader makes, but a rewriter might.
#include "filter.h"

int main(int argc, char **argv) {
    if (argc == 1) {
        answer(CALLS(SYS_membarrier, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pwrite64),
               SECCOMP_RET_KILL_PROCESS);
        answer(CALLS(SYS_getppid), REFUSE(EDOM));
        EQUAL(execl(argv[0], argv[0], "again", NULL), 0);
    }
    probe_fresh_sites();
    REPEAT EQUAL(RAW(SYS_getppid), -EDOM);
}
