/* Does what its arguments say, in order, so that a test reads as a short script:
 *
 *     steps mkdir before serve thread [ mkdir after ]
 *
 * Each call under test prints "NAME: ok" or "NAME: EPERM". Brackets don't nest. */
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __GLIBC__
#define closefrom(first) syscall(436, first, ~0U, 0)
#define strerrorname_np(number) (number == EPERM ? "EPERM" : strerror(number))
#endif

#define POINT __attribute__((noipa))

static volatile int visits;

POINT void serve(void) { visits += 1; }
POINT void drain(void) { visits += 2; }
POINT static void unexported(void) { visits += 3; }

/* branch+4 is reached only if `taken` is set. */
void branch(int taken);
__asm__(".text\n.globl branch\n.type branch, @function\n"
        "branch: .cfi_startproc\n"
        "    test %edi, %edi\n"
        "    jz 1f\n"
        "    mov $1, %eax\n"
        "1:  ret\n"
        ".cfi_endproc\n.size branch, . - branch\n");

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(99);
    }
}

static void report(const char *name, long result)
{
    dprintf(1, "%s: %s\n", name, result < 0 ? strerrorname_np(errno) : "ok");
}

POINT void make_directory(const char *name) { report(name, mkdir(name, 0755)); }

static void *run(void *words);

static pthread_t sleeper;
static sem_t alarm_clock;

static void *run_when_woken(void *words)
{
    sem_wait(&alarm_clock);
    return run(words);
}

/* Starts the bracketed steps in a new task, and returns their closing bracket. */
static char **start_task(const char *kind, char **block)
{
    if (!strcmp(kind, "thread")) {
        pthread_t thread;
        require(!pthread_create(&thread, NULL, run, block), kind);
        pthread_join(thread, NULL);
    } else if (!strcmp(kind, "sleeper")) {
        sem_init(&alarm_clock, 0, 0);
        require(!pthread_create(&sleeper, NULL, run_when_woken, block), kind);
    } else {
        pid_t child = fork();
        if (child == 0) {
            run(block);
            _exit(0);
        }
        require(child > 0 && waitpid(child, NULL, 0) == child, kind);
    }
    while (strcmp(*block, "]"))
        block++;
    return block;
}

static void *run(void *words)
{
    static void *plugin;
#define IS(name) (!strcmp(*word, name))
    for (char **word = words; *word && !IS("]"); word++) {
        if (word[1] && !strcmp(word[1], "[")) {
            word = start_task(*word, word + 2);
        } else if (IS("wake")) {
            sem_post(&alarm_clock);
            pthread_join(sleeper, NULL);
        } else if (IS("mkdir")) {
            make_directory(*++word);
        } else if (IS("symlink")) {
            word++;
            report(*word, symlink("nowhere", *word));
        } else if (IS("call")) {
            word++;
            report(*word, syscall(atol(*word), 0L, 0L, 0L, 0L, 0L, 0L));
        } else if (IS("serve")) {
            serve();
        } else if (IS("drain")) {
            drain();
        } else if (IS("unexported")) {
            unexported();
        } else if (IS("branch")) {
            branch(atoi(*++word));
        } else if (IS("getpgrp")) {
            visits += getpgrp();
        } else if (IS("dlopen")) {
            require((plugin = dlopen(*++word, RTLD_NOW)) != NULL, "dlopen");
        } else if (IS("plugin")) {
            ((void (*)(void))dlsym(plugin, "plugin_serve"))();
        } else if (IS("dlclose")) {
            require(!dlclose(plugin), "dlclose");
        } else if (IS("clearenv")) {
            clearenv();
        } else if (IS("closefrom")) {
            closefrom(atoi(*++word));
        } else if (IS("nobody")) {
            require(!setgroups(0, NULL) && !setgid(65534) && !setuid(65534), "nobody");
        } else if (IS("exec")) {
            report("exec", execv(word[1], word + 1));
            break;
        } else if (IS("pid")) {
            dprintf(1, "pid %d\n", getpid());
        } else if (IS("tid")) {
            dprintf(1, "tid %d\n", gettid());
        } else if (IS("pause")) {
            dprintf(1, "pausing\n");
            pause();
        } else {
            errno = EINVAL;
            require(0, *word);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    run(argv + 1);
    return 0;
}
