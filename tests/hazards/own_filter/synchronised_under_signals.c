// A signal that arrives while TSYNC installs a filter costs no call that the
// filter kills for.
#include "filter.h"

static _Atomic int handled;

HANDLER(count) {
    handled++;
}

static void *pester(void *unused) {
    for (pid_t pid = getpid();;)
        tgkill(pid, pid, SIGUSR1);
    return NULL;
}

static void install_while_pestered(void) {
    handle(SIGUSR1, count, 0, 0);
    start(pester, NULL);
    while (!handled) {}
    EQUAL(filter(CALLS(SYS_rt_sigprocmask), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW,
                 SECCOMP_FILTER_FLAG_TSYNC), 0);
    for (handled = 0; !handled;) {}
    probe();
}

int main(void) {
    for (int round = 0; round < scaled(10); round++)
        EQUAL(in_child(install_while_pestered), 0);
}
