/* One thread reaches `serve` while others are blocked, running, or being created. It prints how
 * many then lack the new filter. Afterwards each tries to make "escaped" behind the interposer's back.
 *
 *     all_threads plain|others-filter|own-filter|allow-list */
#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "gate.h"

#define IF_CALL(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, action)
#define ALLOW(name) IF_CALL(name, SECCOMP_RET_ALLOW)

static const char *mode;
static atomic_int ready, has_served, filtered_tid;
static int wake[2];

__attribute__((noipa)) void serve(void) { ready++; }

static void add_filter(void)
{
    struct sock_filter denying[] = { BPF_STMT(BPF_LD | BPF_ABS, 0), IF_CALL(getsid, SECCOMP_RET_ERRNO | EDOM),
                                     BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
    struct sock_filter allowing[] = { BPF_STMT(BPF_LD | BPF_ABS, 0), IF_CALL(getsid, SECCOMP_RET_ERRNO | EDOM),
                                      ALLOW(read), ALLOW(mkdir), ALLOW(exit), ALLOW(exit_group), ALLOW(futex),
                                      ALLOW(madvise), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn),
                                      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };
    struct sock_fprog program = { sizeof denying / sizeof *denying, denying };
    if (!strcmp(mode, "allow-list"))
        program = (struct sock_fprog){ sizeof allowing / sizeof *allowing, allowing };
    filtered_tid = gettid();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        exit(98);
}

/* The program's filter must stay on its own thread. */
static void *escape(void *is_filtered)
{
    if ((through_gate(SYS_getsid, 0, 0) == -EDOM) != (is_filtered != NULL))
        _exit(97);
    through_gate(SYS_mkdir, (long)"escaped", 0755);
    return NULL;
}

static void *blocked(void *is_filtered)
{
    char byte;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (is_filtered)
        add_filter();
    ready++;
    if (read(wake[0], &byte, 1) != 1)
        _exit(96);
    return escape(is_filtered);
}

static void *running(void *unused)
{
    for (ready++; !has_served;)
        ;
    return escape(NULL);
}

static void *brief(void *unused) { return has_served ? escape(NULL) : NULL; }

static void *creating(void *unused)
{
    ready++;
    for (int after = 0; after < 20; after += has_served) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, brief, NULL) || pthread_join(thread, NULL))
            _exit(95);
    }
    return NULL;
}

/* Zero if the thread has ended, or is ending and so no longer synchronised. */
static int filters_of(int tid)
{
    char path[64], line[256];
    int count = 0, is_ending = 1;
    sprintf(path, "/proc/self/task/%d/status", tid);
    FILE *status = fopen(path, "r");
    while (status && fgets(line, sizeof line, status)) {
        sscanf(line, "Seccomp_filters: %d", &count);
        is_ending &= strncmp(line, "Name:\tlasting", 13) != 0;
    }
    if (status)
        fclose(status);
    return is_ending ? 0 : count;
}

int main(int argc, char **argv)
{
    void *(*kinds[])(void *) = { blocked, blocked, running, creating, creating };
    pthread_t threads[5];
    int is_own = !strcmp(mode = argv[1], "own-filter"), first = !strcmp(mode, "plain") || is_own, lacking = 0, seen = 0;
    if (pipe(wake) || !dlsym(RTLD_DEFAULT, "syscomb_gate_syscall"))
        return 99;
    for (int index = 0; index < 5; index++) {
        pthread_create(&threads[index], NULL, kinds[index], index == 0 && !first ? &ready : NULL);
        if (kinds[index] != creating)
            pthread_setname_np(threads[index], "lasting");
    }
    pthread_setname_np(pthread_self(), "lasting");
    int before = filters_of(gettid());
    while (ready < 5)
        usleep(1000);
    if (is_own)
        add_filter();
    serve();
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        int tid = atoi(task->d_name), count = filters_of(tid);
        seen += count != 0;
        lacking += count != 0 && count != before + 1 + (tid == filtered_tid);
    }
    printf("%d of %d lack it\n", lacking, seen);
    has_served = 1;
    if (write(wake[1], "xx", 2) != 2)
        return 99;
    for (int index = 0; index < 5; index++)
        pthread_join(threads[index], NULL);
    escape(is_own ? &ready : NULL);
    return 0;
}
