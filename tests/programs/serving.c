/* A server that does what its arguments say, in order:
 *
 *     serving listen fork [ accept read try worker ] try master
 *
 * `try NAME` does nothing in training. With ENFORCED set it makes that directory behind the
 * interposer's back, so whether it is there afterwards is the kernel's verdict. The variables
 * SERVICE, CONTROL and DATABASE are ports on loopback. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "gate.h"

static int listener, peer, channel[2];
static pthread_t thread;
static sem_t turn;
static volatile int visits;

__attribute__((noipa)) void drain(void) { visits++; }

static long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(99);
    }
    return result;
}

/* `attach` is bind or connect. */
static int on_loopback(int type, const char *port, int (*attach)(int, const struct sockaddr *, socklen_t))
{
    struct sockaddr_in address = { AF_INET, htons(atoi(port)), { htonl(INADDR_LOOPBACK) } };
    int made = must(socket(AF_INET, type, 0), "socket"), yes = 1;
    setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    must(attach(made, (struct sockaddr *)&address, sizeof address), port);
    return made;
}

static int binding(int made, const struct sockaddr *address, socklen_t length) { return bind(made, address, length); }
static int connecting(int made, const struct sockaddr *address, socklen_t length) { return connect(made, address, length); }

static long by_aio(char *byte)
{
    aio_context_t context = 0;
    struct iocb block = { .aio_fildes = peer, .aio_buf = (long)byte, .aio_nbytes = 1 }, *list = &block;
    must(syscall(SYS_io_setup, 1, &context), "io_setup");
    return syscall(SYS_io_submit, context, 1, &list);
}

/* Returns whether `how` is a way to read. */
static int take_byte(const char *how)
{
    char byte;
    struct iovec piece = { &byte, 1 };
    struct mmsghdr message = { { .msg_iov = &piece, .msg_iovlen = 1 } };
    int ends[2];
#define BY(name, call) (!strcmp(how, name) && must(call, how) > 0)
    return BY("read", read(peer, &byte, 1)) || BY("readv", readv(peer, &piece, 1)) ||
           BY("preadv2", preadv2(peer, &piece, 1, -1, 0)) || BY("recv", recv(peer, &byte, 1, 0)) ||
           BY("recvmsg", recvmsg(peer, &message.msg_hdr, 0)) || BY("recvmmsg", recvmmsg(peer, &message, 1, 0, NULL)) ||
           BY("splice", pipe(ends) ?: splice(peer, NULL, ends[1], NULL, 1, 0)) ||
           BY("sendfile", pipe(ends) ?: sendfile(ends[1], peer, NULL, 1)) || BY("aio", by_aio(&byte));
}

/* Sends the peer over the channel, or receives it. */
static void pass_peer(int gives)
{
    char byte = 0, room[CMSG_SPACE(sizeof peer)] __attribute__((aligned(8))) = {};
    struct iovec piece = { &byte, 1 };
    struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){ CMSG_LEN(sizeof peer), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), &peer, sizeof peer);
    must(gives ? sendmsg(channel[0], &message, 0) : recvmsg(channel[1], &message, 0), "pass");
    memcpy(&peer, CMSG_DATA(rights), sizeof peer);
}

static void ask_netlink(void)
{
    struct {
        struct nlmsghdr header;
        struct rtgenmsg body;
    } request = { { sizeof request, RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP } };
    peer = must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), "netlink");
    must(send(peer, &request, sizeof request, 0), "netlink");
}

/* The first asks the second, which is on the resolver's port, and gets its answer. */
static void ask_resolver(void)
{
    struct sockaddr_in resolver = { AF_INET, htons(53), { htonl(INADDR_LOOPBACK + 0x5300 + getpid() % 200) } }, own;
    socklen_t length = sizeof own;
    int server = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    must(bind(server, (struct sockaddr *)&resolver, sizeof resolver), "port 53");
    peer = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    must(connect(peer, (struct sockaddr *)&resolver, sizeof resolver), "resolver");
    getsockname(peer, (struct sockaddr *)&own, &length);
    must(sendto(server, "x", 1, 0, (struct sockaddr *)&own, length), "answer");
    close(server);
}

static void ignore(int signal) {}

static void *run(void *words);

/* Returns the closing bracket. */
static char **run_block(const char *kind, char **block)
{
    if (!strcmp(kind, "thread")) {
        pthread_create(&thread, NULL, run, block);
    } else if (!strcmp(kind, "trained") || !strcmp(kind, "enforced")) {
        if (!getenv("ENFORCED") == (*kind == 't'))
            run(block);
    } else if (must(fork(), kind) == 0) {
        run(block);
        _exit(0);
    } else if (!strcmp(kind, "fork")) {
        wait(NULL);
    }
    for (int depth = 1;; block++)
        if (!(depth += !strcmp(*block, "[") - !strcmp(*block, "]")))
            return block;
}

static void *run(void *words)
{
#define IS(name) (!strcmp(*word, name))
    for (char **word = words; *word && !IS("]"); word++) {
        if (word[1] && !strcmp(word[1], "[")) {
            word = run_block(*word, word + 2);
        } else if (IS("listen") || IS("control")) {
            listener = on_loopback(SOCK_STREAM, getenv(IS("listen") ? "SERVICE" : "CONTROL"), binding);
            must(listen(listener, 16), "listen");
        } else if (IS("accept")) {
            peer = must(accept(listener, NULL, NULL), "accept");
        } else if (IS("poll")) {
            poll(NULL, 0, 0);
        } else if (IS("datagrams")) {
            peer = on_loopback(SOCK_DGRAM, getenv("SERVICE"), binding);
        } else if (IS("database")) {
            peer = on_loopback(SOCK_STREAM, getenv("DATABASE"), connecting);
        } else if (IS("stdin")) {
            peer = dup(0);
        } else if (IS("netlink")) {
            ask_netlink();
        } else if (IS("resolver")) {
            ask_resolver();
        } else if (IS("channel")) {
            must(socketpair(AF_UNIX, SOCK_STREAM, 0, channel), "socketpair");
        } else if (IS("give") || IS("take")) {
            pass_peer(IS("give"));
        } else if (IS("daemon")) {
            pid_t launcher = getpid();
            must(daemon(1, 1), "daemon");
            while (getppid() == launcher)
                usleep(1000);
        } else if (IS("reap")) {
            wait(NULL);
        } else if (IS("join")) {
            pthread_join(thread, NULL);
        } else if (IS("post") || IS("wait")) {
            (IS("post") ? sem_post : sem_wait)(&turn);
        } else if (IS("drain")) {
            drain();
        } else if (IS("symlink")) {
            must(symlink("nowhere", *++word), "symlink");
        } else if (IS("append") || IS("open")) {
            int flags = IS("open") ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
            must(open(*++word, flags, 0644), "open");
        } else if (IS("jit")) {
            must((long)mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "jit");
        } else if (IS("share")) {
            mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        } else if (IS("reloadable")) {
            signal(SIGHUP, ignore);
        } else if (IS("exec")) {
            must(execv(word[1], word + 1), "exec");
        } else if (IS("pause")) {
            dprintf(1, "pausing\n");
            pause();
        } else if (IS("try")) {
            word++;
            if (getenv("ENFORCED"))
                through_gate(SYS_mkdir, (long)*word, 0755);
        } else if (!take_byte(*word)) {
            must(-1, *word);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    sem_init(&turn, 0, 0);
    run(argv + 1);
    return 0;
}
