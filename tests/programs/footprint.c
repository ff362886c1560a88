/* Does one thing that the library's presence could spoil, and says how that went. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char __executable_start[], _start[], etext[];

static int lock_memory(void)
{
    char line[256];
    long locked = 0;
    if (mlockall(MCL_CURRENT | MCL_FUTURE))
        return printf("%s\n", strerrorname_np(errno)) < 0;
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "VmLck: %ld", &locked);
    return puts(locked > 1024 ? "locked" : "little is locked") < 0;
}

static int compare_code(const char *path)
{
    static char file[1 << 16];
    int differ = 0;
    if (read(open(path, O_RDONLY), file, sizeof file) < 0)
        return 2;
    for (char *byte = _start; byte < etext; byte++)
        differ += *byte != file[byte - __executable_start];
    return printf("%d bytes differ\n", differ) < 0;
}

/* AT_EXECVE_CHECK */
static int ask_about_exec(char **argv)
{
    long result = syscall(SYS_execveat, AT_FDCWD, argv[0], argv, NULL, 0x10000);
    return puts(result ? strerrorname_np(errno) : "ok") < 0;
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "lock"))
        return lock_memory();
    if (!strcmp(argv[1], "compare"))
        return compare_code(argv[0]);
    return ask_about_exec(argv + 2);
}
