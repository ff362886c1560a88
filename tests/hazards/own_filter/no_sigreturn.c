// A program that handles no signals may kill itself for rt_sigreturn.
#include "filter.h"

int main(void) {
    answer(CALLS(SYS_rt_sigreturn), SECCOMP_RET_KILL_PROCESS);
    probe_fresh_sites();
    REPEAT {
        set_blocked(BIT(SIGUSR1));
        probe();
        EQUAL(blocked(), BIT(SIGUSR1));
    }
}
