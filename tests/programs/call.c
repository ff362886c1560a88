/* Makes one syscall, and prints its errno or "ok". An argument that is no number is a string.
 *
 *     call NUMBER [ARGUMENT...] */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long words[7] = {};
    for (int index = 1; index < argc && index <= 7; index++) {
        char *end;
        words[index - 1] = strtol(argv[index], &end, 0);
        if (*end)
            words[index - 1] = (long)argv[index];
    }
    long result = syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
    dprintf(1, "%s\n", result < 0 ? strerrorname_np(errno) : "ok");
    return 0;
}
