// A program may use, close or mark any descriptor number, and so may its child.
#include "again.h"
#include <spawn.h>

enum { FIRST = 2040, END = 2052 };

int main(int argc, char **argv) {
    struct rlimit limit;
    struct stat status;
    if (is_again(argc, argv))
        return 0;
    EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
    skip_unless(limit.rlim_max >= 4096, "the hard limit on descriptors is below 4096");
    limit.rlim_cur = 4096;
    EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    closefrom(3);
    REPEAT for (int fd = FIRST; fd < END; fd++) {
        FAILS(fcntl(fd, F_SETFD, FD_CLOEXEC), EBADF);
        FAILS(fstat(fd, &status), EBADF);
        FAILS(dup(fd), EBADF);
        FAILS(dup2(fd, 9), EBADF);
        FAILS(close(fd), EBADF);
    }

    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = FIRST; fd < END; fd++)
        EQUAL(posix_spawn_file_actions_adddup2(&actions, 2, fd), 0);
    EQUAL(posix_spawn(&child, argv[0], &actions, NULL, AGAIN(argv), environ), 0);
    EQUAL(status_of(child), 0);

    for (int fd = FIRST; fd < END; fd++) {
        FAILS(dup2(9, fd), EBADF);
        FAILS(fcntl(fd, F_GETFD), EBADF);
        EQUAL(dup2(2, fd), fd);
        EQUAL(fcntl(fd, F_GETFD), 0);
    }
    EQUAL(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), 0);
    EQUAL(fcntl(END - 1, F_GETFD), FD_CLOEXEC);
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
