// A program has no descriptors but its own, before exec and after, and closing
// them all sheds no policy.
#include "again.h"
#include <dirent.h>

static void check_open(const char *wanted) {
    char names[256] = "";
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && atoi(entry->d_name) != dirfd(listing))
            strcat(strcat(names, entry->d_name), " ");
    closedir(listing);
    EQUAL(strcmp(names, wanted), 0);
}

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        check_open("2 7 ");
        return 0;
    }
    closefrom(3);
    REPEAT probe();
    check_open("0 1 2 ");
    CHECK(dup2(2, 7) == 7 && dup3(2, 8, O_CLOEXEC) == 8 && !close(0) && !close(1));
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
