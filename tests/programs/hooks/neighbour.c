/* Does what HOOK says, each time with something that it might have shared with the program.
 * It answers getpgrp with what it has found. It goes with resident.c. */
#include "../../../hook/include/syscomb.h"
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IS(name) (!strcmp(script, name))

static const struct syscomb_host *host;
static const char *script;
static int (*read_variable)(void);
static pthread_key_t key;
static sem_t has_started;

static void *linger(void *nothing)
{
    sem_post(&has_started);
    for (;;)
        pause();
    return nothing;
}

int syscomb_hook_init(const struct syscomb_host *given)
{
    host = given;
    script = strdup(getenv("HOOK"));
    pthread_t thread;
    if (IS("thread") && (pthread_create(&thread, NULL, linger, NULL) || sem_wait(&has_started)))
        return 1;
    if (IS("key") && (pthread_key_create(&key, NULL) || pthread_setspecific(key, script)))
        return 1;
    if (IS("library"))
        read_variable = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "read_variable");
    return host->want(SYS_getpgrp);
}

static long owner_of_a_lock(void)
{
    pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&lock);
    return lock.__data.__owner;
}

/* malloc looks here before each atomic change to a list that threads share. */
static long takes_bus_locks(void)
{
    int has_threads;
    __asm__("mov %%fs:0x18, %0" : "=r"(has_threads));
    return has_threads != 0;
}

/* Given a flag, raises it and keeps the lock for a while. */
static long try_lock(volatile int *flag)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int error = pthread_mutex_trylock(&lock);
    if (flag) {
        *flag = 1;
        usleep(200000);
    }
    pthread_mutex_unlock(&lock);
    return error;
}

/* How much lies between the end of the stack and the next thing that could be overwritten. */
static long measure_guard(void)
{
    char byte, *place = __builtin_frame_address(0);
    long width = 0;
    while (host->copy(&byte, place, 1))
        place -= 4096;
    while (width < 1 << 20 && !host->copy(&byte, place - width, 1))
        width += 4096;
    return width;
}

int syscomb_hook(long number, long args[6], long *result)
{
    *result = IS("library") ? read_variable()
              : IS("key")   ? (long)pthread_getspecific(key)
              : IS("lock")  ? try_lock((int *)args[0])
              : IS("stack") ? measure_guard()
              : IS("id")    ? owner_of_a_lock()
              : IS("cpu")   ? sched_getcpu()
                            : takes_bus_locks();
    return SYSCOMB_ANSWER;
}
