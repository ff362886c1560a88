// A SIGSYS that is pending at an exec keeps its siginfo, and an inherited signalfd reads it.
#include "again.h"
#include <sys/signalfd.h>

#define READER 100

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        struct signalfd_siginfo info;
        EQUAL(read(READER, &info, sizeof info), sizeof info);
        CHECK(info.ssi_signo == SIGSYS && info.ssi_code == SI_QUEUE && info.ssi_int == 7);
        EQUAL(info.ssi_pid, getpid());
        EQUAL(pending(), 0);
        return 0;
    }
    sigset_t set = set_of(BIT(SIGSYS));
    set_blocked(BIT(SIGSYS));
    EQUAL(dup2(signalfd(-1, &set, SFD_NONBLOCK), READER), READER);
    EQUAL(sigqueue(getpid(), SIGSYS, (union sigval){7}), 0);
    FAILS(execv("/nonexistent", AGAIN(argv)), ENOENT);
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
