// A filter that refuses prctl, or fakes its success, lets no new task escape the
// policy. An interposer that can't arm the task may stop it or refuse to make it.
// unlearnable: the new task's calls can't be seen
#include "filter.h"

static unsigned action;

static void fork_unarmed(void) {
    answer(CALLS(SYS_prctl), action);
    pid_t child = fork();
    if (!child)
        _exit(trapping_mkdir(PROBE, 0700) == (denied ? -EPERM : 0) ? 0 : 1);
    EQUAL(status_of(child), 0);
}

int main(void) {
    REPEAT {
        action = REFUSE(turn % 2 ? EPERM : 0);
        int status = in_child(fork_unarmed);
        if (denied) {
            FAILS(access(PROBE, F_OK), ENOENT);
        } else {
            EQUAL(status, 0);
            EQUAL(rmdir(PROBE), 0);
        }
    }
}
