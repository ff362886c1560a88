/* A container's only program. It says when it has narrowed, and with an argument exits with mkdir's errno. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int count, char **arguments) {
    (void)arguments;
    getppid();
    if (write(1, "\n", 1) != 1)
        return errno;
    return count > 1 && mkdir("/", 0) ? errno : 0;
}
