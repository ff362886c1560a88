/* A container's only program. It reaches its point, and with an argument exits with mkdir's errno. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int count, char **arguments) {
    (void)arguments;
    getppid();
    return count > 1 && mkdir("/", 0) ? errno : 0;
}
