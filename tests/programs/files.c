/* A service that uses files and ports as its arguments say, and prints how each step went:
 *
 *     files read key serve read www/index.html raw read key
 *
 * `serve` reads from a client of its own. After `raw`, calls go behind the interposer's back, so the
 * kernel alone decides. `threads` starts some that sleep in ways that hide signals, and `each STEP ARG`
 * has them all wake and take that step. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include "gate.h"

#define CALL(name, ...) call(SYS_##name, (long[6]){ __VA_ARGS__ })
#define IS(name) (!strcmp(step, name))
enum { THREADS = 6 };

static int is_raw, wake[2], asleep;
static char **for_each;
static pthread_t threads[THREADS];

static long call(long number, const long args[6])
{
    if (is_raw)
        return through_gate_with(number, args);
    long result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    return result < 0 ? -errno : result;
}

static long open_and_close(const char *path, int flags)
{
    long file = CALL(openat, AT_FDCWD, (long)path, flags, 0644);
    long written = file >= 0 && flags & (O_WRONLY | O_RDWR) ? write(file, "new", 3) : 0;
    if (file >= 0 && !(flags & O_APPEND))
        close(file);
    return file < 0 ? file : written;
}

static long use_port(const char *step, const char *port)
{
    struct sockaddr_in address = { AF_INET, htons(atoi(port)), { htonl(INADDR_LOOPBACK) } };
    long made = CALL(socket, AF_INET, SOCK_STREAM, IS("mptcp") ? 262 : 0), to = (long)&address;
    if (made < 0)
        return made;
    if (IS("fastopen"))
        return CALL(sendto, made, (long)"x", 1, MSG_FASTOPEN, to, sizeof address);
    return IS("bind") ? CALL(bind, made, to, sizeof address) : CALL(connect, made, to, sizeof address);
}

static long run_program(char *path)
{
    int status;
    if (!fork())
        _exit(-CALL(execve, (long)path, (long)(char *[]){ path, NULL }, (long)environ));
    wait(&status);
    return -WEXITSTATUS(status);
}

/* Succeeds only if the byte has changed. */
static long write_own_memory(const char *path)
{
    static volatile char target;
    long file = CALL(openat, AT_FDCWD, (long)path, O_RDWR);
    return file < 0 ? file : pwrite(file, "x", 1, (long)&target) == 1 && target ? 0 : -EIO;
}

static long take(const char *step, char *word)
{
    char name[4096], *second = strchr(word, '>');
    struct addrinfo *found;
    snprintf(name, sizeof name, second ? "%.*s" : "%.*s/made-XXXXXX", second ? (int)(second - word) : 4000, word);
    if (IS("read") || IS("list"))
        return open_and_close(word, IS("list") ? O_DIRECTORY : O_RDONLY);
    if (IS("write") || IS("append"))
        return open_and_close(word, O_WRONLY | O_CREAT | (IS("write") ? O_TRUNC : O_APPEND));
    if (IS("empty"))
        return open_and_close(word, O_RDONLY | O_TRUNC);
    if (IS("temporary"))
        return mkstemp(name) < 0 || unlink(name) ? -errno : 0;
    if (IS("rename"))
        return CALL(rename, (long)name, (long)second + 1);
    if (IS("remove") || IS("truncate"))
        return IS("remove") ? CALL(unlink, (long)word) : CALL(truncate, (long)word, 0);
    if (IS("exec"))
        return CALL(execve, (long)word, (long)(char *[]){ word, NULL }, (long)environ);
    if (IS("mkdir"))
        return CALL(mkdir, (long)word, 0755);
    if (IS("lookup"))
        return getaddrinfo(word, NULL, &(struct addrinfo){ .ai_family = AF_INET }, &found) ? -ENOENT : 0;
    return IS("run") ? run_program(word) : IS("memory") ? write_own_memory(word) : use_port(step, word);
}

static void report(const char *step, char *word)
{
    long result = take(step, word);
    dprintf(1, "%s %s\n", step, result < 0 ? strerrorname_np(-result) : "ok");
}

/* Exits if the sleep ends before it is meant to. */
static void *sleep_then_take(void *kind)
{
    sigset_t all;
    struct signalfd_siginfo info;
    struct epoll_event event = { EPOLLIN };
    int signal = 0, poller = epoll_create1(0), is_woken;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    epoll_ctl(poller, EPOLL_CTL_ADD, wake[0], &event);
    int signals = (long)kind == 0 ? signalfd(-1, &all, 0) : -1;
    __atomic_add_fetch(&asleep, 1, __ATOMIC_SEQ_CST);
    switch ((long)kind) {
    case 0: is_woken = read(signals, &info, sizeof info) > 0 && info.ssi_signo == SIGUSR1; break;
    case 1: is_woken = !sigwait(&all, &signal) && signal == SIGUSR1; break;
    case 2: is_woken = ppoll(&(struct pollfd){ wake[0], POLLIN }, 1, NULL, &all) == 1; break;
    case 3: /* A transition may interrupt it once, as a stop would. */
        is_woken = epoll_wait(poller, &event, 1, 600000) == 1 || epoll_wait(poller, &event, 1, 600000) == 1;
        break;
    case 4: is_woken = read(wake[0], &signal, 1) == 0; break;
    default:
        while (!__atomic_load_n(&for_each, __ATOMIC_SEQ_CST))
            ;
        is_woken = 1;
    }
    if (!is_woken)
        _exit(90 + (long)kind);
    report(for_each[0], for_each[1]);
    return NULL;
}

__attribute__((noipa)) void serve(void)
{
    struct sockaddr_storage address = { AF_UNIX };
    socklen_t length = sizeof address;
    struct sockaddr *any = (struct sockaddr *)&address;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte;
    /* With only a family, the kernel picks a name. */
    if (bind(listener, any, sizeof(sa_family_t)) || listen(listener, 1) || getsockname(listener, any, &length) ||
        connect(client, any, length) || write(client, "x", 1) != 1 || read(accept(listener, NULL, NULL), &byte, 1) != 1)
        exit(99);
}

__attribute__((noipa)) void narrow(void) { asleep++; }

static void ignore(int signal) {}

static void forbid(int number)
{
    struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
                                    BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }))
        exit(98);
}

static void *signal_own_process(void *unused)
{
    kill(getpid(), SIGTERM);
    return NULL;
}

/* Every thread blocks the signal, and the first waits for it. */
static void stop_from_a_thread(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    pthread_create(&threads[0], NULL, signal_own_process, NULL);
    dprintf(1, "stop %s\n", sigtimedwait(&set, NULL, &(struct timespec){ 30 }) == SIGTERM ? "ok" : "missed");
}

int main(int argc, char **argv)
{
    for (char **word = argv + 1, *step; (step = *word); word++) {
        if (IS("serve") || IS("narrow")) {
            (IS("serve") ? serve : narrow)();
        } else if (IS("raw")) {
            is_raw = 1;
        } else if (IS("filter") || IS("forbid-landlock")) {
            forbid(IS("filter") ? SYS_acct : SYS_landlock_restrict_self);
        } else if (IS("own-ruleset")) {
            CALL(landlock_restrict_self, CALL(landlock_create_ruleset, (long)&(long){ 1 }, 8));
        } else if (IS("lock")) {
            CALL(mlockall, 1);
        } else if (IS("stop")) {
            stop_from_a_thread();
        } else if (IS("reloadable")) {
            signal(SIGHUP, ignore);
        } else if (IS("threads") && !pipe(wake)) {
            for (long kind = 0; kind < THREADS; kind++)
                pthread_create(&threads[kind], NULL, sleep_then_take, (void *)kind);
            do
                usleep(20000);
            while (__atomic_load_n(&asleep, __ATOMIC_SEQ_CST) < THREADS);
        } else if (IS("each")) {
            __atomic_store_n(&for_each, word + 1, __ATOMIC_SEQ_CST);
            close(wake[1]);
            pthread_kill(threads[0], SIGUSR1);
            pthread_kill(threads[1], SIGUSR1);
            for (int index = 0; index < THREADS; index++)
                pthread_join(threads[index], NULL);
            word += 2;
        } else {
            report(step, *++word);
        }
    }
    return 0;
}
