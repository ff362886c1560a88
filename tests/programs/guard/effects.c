/* Makes each named kind of call in the state `serve`, and prints "KIND FATE EFFECT",
 * where the effect is "happened" or "none". With "wait" first, it waits for a line. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "child.h"

#define I386_MKDIR 39
#define X32_BIT 0x40000000

static int file, pipe_ends[2], sockets[2];
static char *low_path;
static volatile int *forked;
static pid_t parent;
static char *self;

static long int80(long number, long first, long second)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "r8", "r9", "r10", "r11", "memory");
    return (int)number;
}

static long fork_and_mark(void)
{
    long child = RAW(SYS_fork);
    if (child == 0) {
        *forked = 1;
        _exit(0);
    }
    return child;
}

#define IS(name) (!strcmp(kind, name))

static long attempt(const void *kind)
{
    char *arguments[] = { self, "executed", NULL };
    serve();
    return IS("mkdir")        ? RAW(SYS_mkdir, (long)"made", 0755)
           : IS("unlink")     ? RAW(SYS_unlink, (long)"file")
           : IS("fchmod")     ? RAW(SYS_fchmod, file, 0400)
           : IS("pipe-write") ? RAW(SYS_write, pipe_ends[1], (long)"x", 1)
           : IS("file-write") ? RAW(SYS_write, file, (long)"x", 1)
           : IS("sendto")     ? RAW(SYS_sendto, sockets[1], (long)"x", 1)
           : IS("kill")       ? RAW(SYS_kill, parent, SIGUSR1)
           : IS("fork")       ? fork_and_mark()
           : IS("execve")     ? RAW(SYS_execve, (long)self, (long)arguments)
           : IS("lseek")      ? RAW(SYS_lseek, file, 7, SEEK_SET)
           : IS("int80")      ? int80(I386_MKDIR, (long)low_path, 0755)
           : IS("x32")        ? RAW(X32_BIT | SYS_mkdir, (long)"made", 0755)
           : IS("high-bits")  ? RAW(1L << 32 | SYS_mkdir, (long)"made", 0755)
                              : RAW(atol(kind));
}

/* Looks for every effect, so that a wrong one shows too, and clears them. */
static int has_any_effect(void)
{
    struct stat status;
    sigset_t sent;
    char byte;
    sigemptyset(&sent);
    sigaddset(&sent, SIGUSR1);
    require(!fstat(file, &status), "fstat");
    return (rmdir("made") == 0) + (unlink("file") != 0) + ((status.st_mode & 0777) != 0600) + (status.st_size != 0)
           + (lseek(file, 0, SEEK_CUR) != 0) + (read(pipe_ends[0], &byte, 1) == 1) + (read(sockets[0], &byte, 1) == 1)
           + (sigtimedwait(&sent, NULL, &(struct timespec){}) == SIGUSR1) + *forked + (rmdir("executed") == 0);
}

int main(int argc, char **argv)
{
    char **kinds = argv + 1;
    /* By mkdirat, which the tests allow. */
    if (!strcmp(*kinds, "executed"))
        return mkdirat(AT_FDCWD, "executed", 0755);
    if (!strcmp(*kinds, "wait")) {
        dprintf(1, "waiting\n");
        require(getchar() != EOF, *kinds++);
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    self = argv[0], parent = getpid(), forked = shared_page(), low_path = strcpy(shared_page(), "made");
    require(!pipe2(pipe_ends, O_NONBLOCK) && !socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, sockets), "pipe");
    for (; *kinds; kinds++) {
        require((file = open("file", O_RDWR | O_CREAT | O_EXCL, 0600)) >= 0, "open");
        *forked = 0;
        const char *fate = in_child(attempt, *kinds);
        dprintf(1, "%s %s %s\n", *kinds, fate, has_any_effect() ? "happened" : "none");
        close(file);
    }
    return 0;
}
