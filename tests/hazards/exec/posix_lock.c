// A lock on the program's own file outlasts an exec of that file.
#include "again.h"

static int own_file;

static void expect_lock(void) {
    // Other runs of this program lock other bytes.
    struct flock lock = {.l_type = F_WRLCK, .l_start = getppid(), .l_len = 1};
    EQUAL(fcntl(own_file, F_GETLK, &lock), 0);
    EQUAL(lock.l_type, F_RDLCK);
}

int main(int argc, char **argv) {
    own_file = 7;
    if (is_again(argc, argv)) {
        EQUAL(in_child(expect_lock), 0);
        return 0;
    }
    int opened = open(argv[0], O_RDONLY);
    CHECK(dup2(opened, own_file) == own_file && !close(opened));
    struct flock lock = {.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1};
    EQUAL(fcntl(own_file, F_SETLK, &lock), 0);
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
