// Does what a record or a log could miss or get wrong, a group at a time, in the working directory.
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) ({ long result = (call); if (result < 0) err(1, "%s", #call); result; })

static void await_the_test(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

// The test renames `current` meanwhile.
static void moved(void) {
    int directory = MUST(open("current", O_RDONLY));
    MUST(fchdir(directory));
    await_the_test();
    MUST(mkdir("by-directory", 0755));
    MUST(mkdirat(directory, "by-descriptor", 0755));
    int gone = MUST(open("by-directory", O_RDONLY));
    MUST(rmdir("by-directory"));
    mkdirat(gone, "nowhere", 0755);
}

static void jailed(void) {
    MUST(chroot("current"));
    MUST(mkdir("/before", 0755));
    await_the_test();
    MUST(mkdir("/after", 0755));
}

static pid_t child_killed_by(int signal) {
    pid_t child = MUST(fork());
    if (child == 0)
        _exit(raise(signal));
    return child;
}

static void deaths(void) {
    MUST(waitpid(child_killed_by(SIGKILL), NULL, 0));
    MUST(syscall(SYS_waitid, P_PID, child_killed_by(SIGUSR1), NULL, WEXITED, NULL));
    if (MUST(fork()) == 0)
        syscall(SYS_exit, 5);
    MUST(wait(&(int){0}));
    raise(SIGTERM);
}

static void unwaited(void) {
    signal(SIGCHLD, SIG_IGN);
    waitpid(child_killed_by(SIGKILL), NULL, 0);
}

static int is_asleep(pid_t pid) {
    char path[64], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%*d %*s %c", &state) != 1 || fclose(file))
        err(1, "%s", path);
    return state == 'S';
}

static void interrupted(void) {
    MUST(mkfifo("fifo", 0600));
    pid_t child = MUST(fork());
    if (child == 0)
        _exit(open("fifo", O_RDONLY));
    while (!is_asleep(child))
        usleep(1000);
    MUST(kill(child, SIGKILL));
    MUST(wait(NULL));
}

static int bound_to_loopback(int type, struct sockaddr_in *address) {
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = MUST(socket(AF_INET, type, 0));
    MUST(bind(fd, (void *)address, sizeof *address));
    MUST(getsockname(fd, (void *)address, &(socklen_t){sizeof *address}));
    return fd;
}

static void fast_open(void) {
    struct sockaddr_in server;
    MUST(listen(bound_to_loopback(SOCK_STREAM, &server), 8));
    printf("%d\n", ntohs(server.sin_port));
    struct mmsghdr one = {{&server, sizeof server, &(struct iovec){"x", 1}, 1}};
    int first = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(sendto(first, "x", 1, MSG_FASTOPEN, (void *)&server, sizeof server));
    MUST(send(first, "y", 1, 0));
    MUST(sendmsg(socket(AF_INET, SOCK_STREAM, 0), &one.msg_hdr, MSG_FASTOPEN));
    MUST(sendmmsg(socket(AF_INET, SOCK_STREAM, 0), &one, 1, MSG_FASTOPEN));
}

static void datagrams(void) {
    struct sockaddr_in own;
    int fd = bound_to_loopback(SOCK_DGRAM, &own);
    for (int time = 0; time < 3; time++)
        MUST(sendto(fd, "x", 1, 0, (void *)&own, sizeof own));
}

static void i386(void) {
    long getpid = 20;
    __asm__ volatile("int $0x80" : "+a"(getpid) : : "r8", "r9", "r10", "r11", "memory");
}

// 0x5ec2e75ec2e7, which is 104191198413543, and "secret" are in no argument of any call.
static void stale(void) {
    const long secret = 0x5ec2e75ec2e7;
    syscall(SYS_getppid, secret, secret, secret, secret, secret, secret);
    syscall(SYS_fcntl, 0, F_GETFL, secret, secret, secret, secret);
    syscall(SYS_prctl, PR_GET_DUMPABLE, secret, secret, secret, secret, secret);
    syscall(SYS_openat, AT_FDCWD, "/", O_RDONLY, secret, secret, secret);
    syscall(SYS_close, (unsigned long)secret << 32 | 999, secret, secret, secret, secret, secret);

    int named = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
    MUST(bind(named, (void *)&(struct sockaddr_un){AF_UNIX, "a-long-name"}, sizeof(struct sockaddr_un)));
    struct sockaddr_un cramped = {0, "..secret"};
    MUST(getsockname(named, (void *)&cramped, &(socklen_t){4}));

    struct sockaddr_in server;
    int listener = bound_to_loopback(SOCK_STREAM, &server), client = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(listen(listener, 1));
    MUST(connect(client, (void *)&server, sizeof server));
    MUST(write(client, "123456", 6));
    MUST(recv(MUST(accept(listener, NULL, NULL)), (char[]){"secret"}, 6, MSG_TRUNC));
}

static __attribute__((noinline)) void make_socket(int family) { MUST(socket(family, SOCK_DGRAM, 0)); }

static void families(void) {
    static const volatile int each[] = {AF_INET, AF_NETLINK, AF_INET, AF_NETLINK, 0};
    for (const volatile int *family = each; *family; family++)
        make_socket(*family);
}

static void offsets(void) {
    for (int offset = 1; offset <= 3000; offset++)
        lseek(-1, offset, SEEK_SET);
    make_socket(AF_INET);
}

static void in_root(void) {
    MUST(mkdir("jail", 0755));
    struct open_how how = {.flags = O_WRONLY | O_CREAT, .mode = 0644, .resolve = RESOLVE_IN_ROOT};
    MUST(syscall(SYS_openat2, MUST(open("jail", O_RDONLY)), "../inside", &how, sizeof how));
}

int main(int argc, char **argv) {
    const char *group = argc == 2 ? argv[1] : "";
    if (!strcmp(group, "moved")) moved();
    else if (!strcmp(group, "jailed")) jailed();
    else if (!strcmp(group, "deaths")) deaths();
    else if (!strcmp(group, "unwaited")) unwaited();
    else if (!strcmp(group, "interrupted")) interrupted();
    else if (!strcmp(group, "fast-open")) fast_open();
    else if (!strcmp(group, "datagrams")) datagrams();
    else if (!strcmp(group, "i386")) i386();
    else if (!strcmp(group, "stale")) stale();
    else if (!strcmp(group, "families")) families();
    else if (!strcmp(group, "offsets")) offsets();
    else if (!strcmp(group, "in-root")) in_root();
    else errx(2, "unknown group");
}
