// own_landlock FOLDER PROGRAM ARGUMENT...
// Executes PROGRAM with the right to read and execute only below FOLDER and the system's libraries,
// and to read below the folder in READABLE.
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct landlock_ruleset_attr handled = {LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE};
    int ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0) return 77;
    const char *folders[] = {argv[1], "/usr/lib", "/lib", "/etc"};
    for (int index = 0; index < 4; index++) {
        struct landlock_path_beneath_attr rule = {handled.handled_access_fs, open(folders[index], O_PATH | O_CLOEXEC)};
        if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0)) return 1;
    }
    struct landlock_path_beneath_attr more = {LANDLOCK_ACCESS_FS_READ_FILE, open(getenv("READABLE") ?: "/etc", O_PATH | O_CLOEXEC)};
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &more, 0)) return 1;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_landlock_restrict_self, ruleset, 0)) return 1;
    execv(argv[2], argv + 2);
    return errno;
}
