// A filter that kills for all but the program's own few calls, as OpenSSH's does.
#include "filter.h"

static volatile int deliveries;

HANDLER(handler) {
    probe();
    deliveries++;
}

int main(void) {
    pid_t self = getpid();
    handle(SIGUSR1, handler, 0, 0);
    int *calls = CALLS(SYS_mkdir, SYS_access, SYS_kill, SYS_rt_sigreturn, SYS_write, SYS_exit_group);
    EQUAL(filter(calls, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, 0), 0);
    probe_fresh_sites();
    REPEAT EQUAL(kill(self, SIGUSR1), 0);
    EQUAL(deliveries, 4);
}
