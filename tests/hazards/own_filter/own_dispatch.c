// The one intended difference: a thread has room for one Syscall User Dispatch,
// so the program's own gets EBUSY. Asking, or turning it off, sheds nothing.
// needs the library: without it the prctl succeeds.
#include "../hazard.h"

int main(void) {
    static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    REPEAT {
        long result = RAW(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector);
        EQUAL(result, on_path("native") ? 0 : -EBUSY);
        probe();
        result = RAW(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
        CHECK(result == 0 || result == -EBUSY);
        probe();
    }
}
