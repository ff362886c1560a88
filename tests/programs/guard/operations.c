/* Does operations for an audit to record, in the working directory. Many are meant to fail.
 *
 *     operations files | overlay | names | programs | sockets | io_uring | i386
 *     operations swap TIMES    opens a path that a thread keeps changing, and prints each file's letter
 *     operations flood TIMES   after a line, opens a file with a long path that often */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "child.h"

#define MUST(call) ({ long result = (call); require(result >= 0, #call); result; })
#define FAILS(call) require((call) < 0, #call)

static void files(void)
{
    MUST(mkdir("d", 0755));
    FAILS(mkdir("d", 0755));
    MUST(symlink("d", "s"));
    FAILS(symlink("d", "s"));
    MUST(open("s/../s/a", O_WRONLY | O_CREAT, 0600));
    MUST(open("s/a", O_RDONLY | O_CREAT, 0600));
    FAILS(open("s/none", O_RDONLY));
    FAILS(RAW(SYS_open, 0));
    int directory = MUST(open("s", O_PATH));
    FAILS(openat(directory, "none", O_RDONLY));
    FAILS(openat(99, "none", O_RDONLY));
    MUST(mkfifo("s/f", 0600));
    FAILS(open("s/f", O_WRONLY | O_NONBLOCK));
    MUST(link("s/a", "s/b"));
    FAILS(link("s", "s/b"));
    MUST(rename("s/b", "c"));
    FAILS(rename("c", "d"));
    FAILS(rename("none", "c"));
    MUST(renameat2(AT_FDCWD, "c", directory, "f", RENAME_EXCHANGE));
    MUST(unlink("c"));
    FAILS(unlink("c"));
    FAILS(rmdir("s/../d"));
    MUST(mkdirat(directory, "e", 0755));
    MUST(unlinkat(directory, "e", AT_REMOVEDIR));
    MUST(open("s", O_TMPFILE | O_RDWR, 0600));
    MUST(setuid(65534));
    FAILS(open("s/a", O_RDONLY));
    FAILS(unlink("s/a"));
}

/* The first of these has the file and its directories copied up from the lower layer. */
static void overlay(void)
{
    MUST(open("d/old/file", O_WRONLY));
    MUST(creat("d/new", 0600));
    MUST(rename("d/new", "d/newer"));
    MUST(unlink("d/old/file"));
    MUST(rmdir("d/old"));
}

/* Goes `levels` directories down, each with a name of 200 letters. */
static void descend(int levels)
{
    char name[201] = {};
    memset(name, 'n', 200);
    while (levels--)
        MUST(mkdir(name, 0755) | chdir(name));
}

static void names(void)
{
    MUST(creat("new\nline \"\xff\xfe", 0600));
    MUST(rename("new\nline \"\xff\xfe", "\xc3 (deleted)"));
    descend(19);
    MUST(creat("long", 0600) | unlink("long"));
    descend(3);
    MUST(creat("too long", 0600) | unlink("too long"));
}

static long execute(const void *path)
{
    execv(path, (char *[]){ "name", "two\nlines", NULL });
    return -errno;
}

static void *nothing(void *argument) { return argument; }

static void programs(void)
{
    pthread_t thread;
    const char *paths[] = { "./link-to-script", "./none", "./garbage" };
    for (size_t each = 0; each < COUNT(paths); each++)
        in_child(execute, paths[each]);
    require(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL), "thread");
    FAILS(RAW(SYS_clone, CLONE_THREAD));
    raise(SIGTERM);
}

/* Prints the listener's port and the client's, if there are any. */
static void converse(void *address, socklen_t size)
{
    int family = *(sa_family_t *)address, listener = MUST(socket(family, SOCK_STREAM, 0));
    int client = MUST(socket(family, SOCK_STREAM, 0)), other = MUST(socket(family, SOCK_STREAM, 0));
    struct sockaddr_in6 ends[2];
    MUST(bind(listener, address, size));
    MUST(getsockname(listener, address, &size));
    FAILS(connect(other, address, size));
    FAILS(accept(listener, NULL, NULL));
    MUST(listen(listener, 1));
    FAILS(bind(MUST(socket(family, SOCK_STREAM, 0)), address, size));
    MUST(connect(client, address, size));
    MUST(accept(listener, NULL, NULL));
    MUST(fcntl(listener, F_SETFL, O_NONBLOCK));
    FAILS(accept(listener, NULL, NULL));
    if (family == AF_UNIX)
        return;
    MUST(getsockname(listener, (void *)ends, &size) | getsockname(client, (void *)(ends + 1), &size));
    printf("%d %d\n", ntohs(ends[0].sin6_port), ntohs(ends[1].sin6_port));
}

static void sockets(void)
{
    struct sockaddr_in four = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_in6 six = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    struct sockaddr_un local = { AF_UNIX, "socket" };
    converse(&local, sizeof local);
    converse(&four, sizeof four);
    if (socket(AF_INET6, SOCK_STREAM, 0) >= 0)
        converse(&six, sizeof six);
}

/* The kernel does the first in the call, and hands the second to a worker. */
static void io_uring(void)
{
    struct io_uring_params ring = {};
    int fd = MUST(syscall(SYS_io_uring_setup, 2, &ring));
    unsigned *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    struct io_uring_sqe opens = { IORING_OP_OPENAT, IOSQE_IO_LINK, .fd = AT_FDCWD, .addr = (long)"read" };
    struct io_uring_sqe makes = { IORING_OP_MKDIRAT, .fd = AT_FDCWD, .addr = (long)"made", .len = 0755 };
    entries[0] = opens, entries[1] = makes;
    queue[ring.sq_off.array / 4 + 1] = 1;
    queue[ring.sq_off.tail / 4] = 2;
    MUST(syscall(SYS_io_uring_enter, fd, 2, 2, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void by_int_80(void)
{
    char *name = strcpy(shared_page(), "old");
    for (int time = 0; time < 2; time++) {
        long mkdir_and_result = 39;
        __asm__ volatile("int $0x80" : "+a"(mkdir_and_result) : "b"(name), "c"(0755) : "memory");
    }
}

static volatile char path[] = "a";

static void *keep_swapping(void *unused)
{
    for (;;)
        path[0] ^= 'a' ^ 'b';
    return unused;
}

static void swap(long times)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, keep_swapping, NULL), "thread");
    for (char letter; times--; putchar(letter)) {
        int fd = MUST(open((char *)path, O_RDONLY));
        MUST(read(fd, &letter, 1) | close(fd));
        /* Where the threads share a processor, this lets the other in. */
        usleep(1);
    }
}

static void flood(long times)
{
    descend(19);
    MUST(creat("flooded", 0600));
    dprintf(1, "ready\n");
    getchar();
    while (times--)
        close(MUST(open("flooded", O_RDWR)));
    dprintf(1, "done\n");
    getchar();
    MUST(mkdir("afterwards", 0755));
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } modes[] = { { "files", files },       { "names", names },    { "programs", programs }, { "sockets", sockets },
                  { "io_uring", io_uring }, { "i386", by_int_80 }, { "swap", swap },         { "flood", flood },
                  { "overlay", overlay } };
    for (size_t each = 0; each < COUNT(modes); each++)
        if (!strcmp(argv[1], modes[each].name))
            modes[each].run(argc > 2 ? atol(argv[2]) : 0);
}
