// The policy follows fexecve and execveat, also into a program with no name.
#include "again.h"
#include <sys/sendfile.h>

int main(int argc, char **argv) {
    if (is_again(argc, argv))
        return 0;
    int file = open(argv[0], O_RDONLY | O_CLOEXEC), copy = memfd_create("copy", MFD_CLOEXEC);
    CHECK(sendfile(copy, file, NULL, 1 << 30) > 0);
    int files[] = {file, copy, open(argv[0], O_PATH)};
    int directory = open("/proc/self", O_PATH | O_DIRECTORY);
    REPEAT {
        pid_t child = fork();
        if (!child && turn < COUNT(files))
            EQUAL(fexecve(files[turn], AGAIN(argv), environ), 0);
        if (!child)
            EQUAL(syscall(SYS_execveat, directory, "exe", AGAIN(argv), environ, 0), 0);
        EQUAL(status_of(child), 0);
    }
}
