/* Reads a pid, and prints how each way into that process is answered. It changes nothing there. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void report(const char *way, long result)
{
    dprintf(1, "%s: %s\n", way, result < 0 ? strerrorname_np(errno) : "ok");
}

static void open_in_proc(int pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    report(name, open(path, flags));
}

int main(void)
{
    int pid;
    dprintf(1, "ready\n");
    if (scanf("%d", &pid) != 1)
        return 2;
    open_in_proc(pid, "mem", O_RDWR);
    open_in_proc(pid, "environ", O_RDONLY);
    open_in_proc(pid, "fd", O_RDONLY);
    report("ptrace", ptrace(PTRACE_SEIZE, pid, 0, 0));
    struct iovec word = {&pid, sizeof pid};
    report("process_vm_readv", process_vm_readv(pid, &word, 1, &word, 1, 0));
    report("pidfd_getfd", syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, pid, 0), 0, 0));
    return 0;
}
