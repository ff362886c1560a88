// An empty or null environment arrives empty, and sheds no policy.
#include "again.h"

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        EQUAL(environ[0], NULL);
        return 0;
    }
    REPEAT {
        pid_t child = fork();
        if (!child)
            EQUAL(syscall(SYS_execve, argv[0], AGAIN(argv), turn % 2 ? NULL : (char *[]){NULL}), 0);
        EQUAL(status_of(child), 0);
    }
}
