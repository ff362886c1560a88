// A filter that fakes success for later filters does not undo a transition.
// Where the kernel's filter can't be added, stopping the program is right too.
#include "narrow.h"

static void narrow_in_vain(void) {
    answer(CALLS(SYS_seccomp), REFUSE(0));
    check_state(false);
    narrow();
    REPEAT check_state(true);
    probe_fresh_sites();
}

int main(void) {
    int status = in_child(narrow_in_vain);
    bool stopped = status == SIGSYS || status == SIGKILL || status == W_EXITCODE(125, 0);
    if (!(stopped && denied && prctl(PR_GET_SECCOMP)))
        EQUAL(status, 0);
}
