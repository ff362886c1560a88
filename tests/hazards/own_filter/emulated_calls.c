// The filter also judges the calls that an interposer answers by itself, and
// those that the vDSO makes.
#include "filter.h"
#include <time.h>

int main(void) {
    answer(CALLS(SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sigaltstack, SYS_clock_gettime,
                 SYS_fork, SYS_execve), REFUSE(EDOM));
    REPEAT {
        long out[4];
        EQUAL(RAW(SYS_rt_sigaction, SIGSYS, NULL, out, 8), -EDOM);
        EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, NULL, out, 8), -EDOM);
        EQUAL(RAW(SYS_sigaltstack, NULL, out), -EDOM);
        EQUAL(RAW(SYS_fork), -EDOM);
        EQUAL(RAW(SYS_execve, "/bin/false", NULL, NULL), -EDOM);
        FAILS(clock_gettime(CLOCK_THREAD_CPUTIME_ID, (struct timespec *)out), EDOM);
        probe_fresh_sites();
    }
}
