// Makes every form of the audited syscalls, a group at a time, in the working directory.
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) ({ long result = (call); if (result < 0) err(1, "%s", #call); result; })
#define RAW(name, ...) MUST(syscall(SYS_##name, ##__VA_ARGS__))

static void files(void) {
    RAW(mkdir, "d", 0755);
    int d = RAW(open, "d", O_RDONLY | O_DIRECTORY);
    RAW(mkdirat, d, "e", 0755);
    RAW(creat, "a", 0644);
    RAW(creat, "a", 0644);
    RAW(openat, d, "b", O_RDWR | O_CREAT | O_EXCL, 0644);
    RAW(openat2, d, "./b", &(struct open_how){.flags = O_PATH}, sizeof(struct open_how));
    syscall(SYS_open, "missing", O_RDONLY);
    syscall(SYS_open, NULL, O_RDONLY);
    syscall(SYS_open_by_handle_at, -1, NULL, O_RDONLY);
    RAW(mknod, "fifo", S_IFIFO | 0644, 0);
    RAW(mknodat, d, "plain", S_IFREG | 0644, 0);
    RAW(link, "a", "a2");
    RAW(linkat, AT_FDCWD, "a", d, "a3", 0);
    RAW(symlink, "../x", "s");
    RAW(symlinkat, "y", d, "t");
    RAW(rename, "a2", "r");
    RAW(renameat, AT_FDCWD, "r", d, "r2");
    RAW(renameat2, d, "r2", AT_FDCWD, "s", RENAME_EXCHANGE);
    RAW(unlink, "s");
    RAW(unlinkat, d, "t", 0);
    RAW(unlinkat, d, "e", AT_REMOVEDIR);
    syscall(SYS_rmdir, "d");
}

// The library does not see a descriptor that comes in a message.
static int pass_to_self(int fd) {
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof fd)]; } control = {
        .header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1,
                             .msg_control = &control, .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    MUST(sendmsg(pair[0], &message, 0));
    MUST(close(fd));
    MUST(recvmsg(pair[1], &message, 0));
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

static void *wander(void *unused) {
    MUST(unshare(CLONE_FS));
    MUST(chdir(".."));
    return NULL;
}

// Each directory that it makes is named after the way in which its base came about.
static void bases(void) {
    MUST(mkdir("d", 0755));
    int d = MUST(open("d", O_RDONLY)), top = MUST(open(".", O_RDONLY));
    MUST(mkdirat(MUST(dup(d)), "dup", 0755));
    MUST(mkdirat(MUST(dup2(d, 50)), "dup2", 0755));
    MUST(mkdirat(MUST(dup3(top, 50, O_CLOEXEC)), "dup3", 0755));
    MUST(mkdirat(MUST(fcntl(d, F_DUPFD_CLOEXEC, 60)), "fcntl", 0755));
    MUST(chdir("d/dup"));
    MUST(mkdir("chdir", 0755));
    MUST(fchdir(d));
    MUST(mkdir("fchdir", 0755));
    if (MUST(fork()) == 0)
        _exit(mkdir("fork", 0755) || fchdir(top));
    MUST(wait(NULL));
    MUST(renameat(top, "d", top, "e"));
    MUST(mkdir("moved", 0755));
    MUST(mkdirat(d, "moved-too", 0755));
    MUST(mkdirat(pass_to_self(d), "passed", 0755));
    pthread_t thread;
    if (pthread_create(&thread, NULL, wander, NULL) || pthread_join(thread, NULL))
        exit(1);
    MUST(mkdir("unshared", 0755));
}

static void *part(void *top) {
    RAW(close_range, 100, 100, CLOSE_RANGE_UNSHARE);
    MUST(dup2(*(int *)top, 50));
    return NULL;
}

// The plain reading of each of these calls is wrong about a later one, or about itself.
static void misleading(void) {
    int top = MUST(open(".", O_RDONLY));
    MUST(symlink("target", "dangling"));
    for (int time = 0; time < 2; time++)
        MUST(open("dangling", O_WRONLY | O_CREAT, 0644));

    MUST(mkdir("d", 0755));
    int d = MUST(open("d", O_RDONLY));
    struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_IN_ROOT};
    RAW(openat2, top, "/target", &how, sizeof how);

    MUST(mkdirat(d, "inner", 0755));
    int above = MUST(openat(d, "inner/..", O_RDONLY));
    MUST(rename("d/inner", "outer"));
    MUST(mkdirat(above, "above", 0755));
    MUST(fchdir(d));
    MUST(rename("../d", "../e"));
    MUST(mkdir("beneath", 0755));

    MUST(dup2(MUST(openat(top, "e", O_RDONLY)), 50));
    pthread_t thread;
    if (pthread_create(&thread, NULL, part, &top) || pthread_join(thread, NULL))
        exit(1);
    MUST(mkdirat(50, "parted", 0755));
}

static void rooted(void) {
    MUST(mkdir("jail", 0755));
    MUST(chroot("jail"));
    MUST(mkdir("/absolute", 0755));
    MUST(chdir("/"));
    MUST(mkdir("relative", 0755));
}

static void longest(void) {
    char from[PATH_MAX], to[PATH_MAX];
    for (int index = 0; index < PATH_MAX; index++)
        from[index] = index % 200 == 199 ? '/' : 'f', to[index] = index % 200 == 199 ? '/' : 't';
    from[PATH_MAX - 1] = to[PATH_MAX - 1] = 0;
    rename(from, to);
}

// `room` is what accept is given for the peer's address, if anything.
static void converse(void *address, socklen_t length, socklen_t room) {
    int family = ((struct sockaddr *)address)->sa_family;
    int listener = MUST(socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0));
    int client = MUST(socket(family, SOCK_STREAM, 0));
    MUST(bind(listener, address, length));
    MUST(listen(listener, 1));
    if (accept(listener, NULL, NULL) != -1 || errno != EAGAIN)
        exit(1);
    MUST(fcntl(listener, F_SETFL, 0));
    MUST(getsockname(listener, address, &(socklen_t){length}));
    MUST(connect(client, address, length));
    struct sockaddr_in6 peer = {0}, own = {0};
    MUST(room ? accept4(listener, (void *)&peer, &room, 0) : accept(listener, NULL, NULL));
    MUST(getsockname(client, (void *)&own, &(socklen_t){sizeof own}));
    if (family != AF_UNIX)
        printf("%d %d\n", ntohs(((struct sockaddr_in *)address)->sin_port), ntohs(own.sin6_port));
}

static void sockets(void) {
    struct sockaddr_in inet = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}, again = inet;
    converse(&inet, sizeof inet, 0);
    converse(&again, sizeof again, 4);
    converse(&(struct sockaddr_un){AF_UNIX, "sock"}, sizeof(struct sockaddr_un), 0);
    struct sockaddr_un hidden = {AF_UNIX};
    int length = 1 + sprintf(hidden.sun_path + 1, "operations-%d", getpid());
    converse(&hidden, offsetof(struct sockaddr_un, sun_path) + length, 0);
    connect(MUST(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&(struct sockaddr_un){AF_UNIX, "none"}, 8);
}

static void *nothing(void *unused) { return NULL; }

static void tasks(void) {
    char *arguments[] = {"true", "two words", "", NULL};
    pthread_t thread;
    if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
        exit(1);
    if (RAW(fork) == 0)
        _exit(7);
    MUST(wait(NULL));
    if (vfork() == 0) {
        execv("missing", arguments);
        _exit(execv("/bin/true", arguments));
    }
    MUST(wait(NULL));
    if (RAW(clone, SIGCHLD, 0, 0, 0, 0) == 0)
        RAW(execveat, MUST(open("/bin", O_PATH)), "true", arguments, environ, 0);
    MUST(wait(NULL));
    int memory = MUST(memfd_create("hidden", 0));
    MUST(sendfile(memory, MUST(open("/bin/true", O_RDONLY)), NULL, 1 << 20));
    MUST(fexecve(memory, arguments, environ));
}

int main(int argc, char **argv) {
    const char *group = argc == 2 ? argv[1] : "";
    if (!strcmp(group, "files")) files();
    else if (!strcmp(group, "bases")) bases();
    else if (!strcmp(group, "misleading")) misleading();
    else if (!strcmp(group, "rooted")) rooted();
    else if (!strcmp(group, "longest")) longest();
    else if (!strcmp(group, "sockets")) sockets();
    else if (!strcmp(group, "tasks")) tasks();
    else if (!strcmp(group, "inet6"))
        converse(&(struct sockaddr_in6){AF_INET6, .sin6_addr = in6addr_loopback},
                 sizeof(struct sockaddr_in6), sizeof(struct sockaddr_in6));
    else errx(2, "unknown group");
}
