/* Uses all of libc that it may, on every call, and tells how often it was shown getppid. */
#include "../../../hook/include/syscomb.h"
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* Too large for static TLS, so the dynamic loader would get it from the program's malloc. */
static __thread char scratch[100 << 10];
static __thread int is_inside, has_begun = 7;
static pthread_key_t key;
static atomic_long getppids;
static long spins;

int syscomb_hook_init(const struct syscomb_host *host)
{
    spins = atol(getenv("HOOK_SPINS") ?: "0");
    return pthread_key_create(&key, NULL);
}

int syscomb_hook(long number, long args[6], long *result)
{
    if (is_inside++ || has_begun != (pthread_getspecific(key) ? 8 : 7))
        abort();
    has_begun = 8;
    pthread_setspecific(key, scratch);
    /* Too large for the thread's cache, so this takes the arena's lock. */
    char *block = malloc(5000 + number);
    snprintf(block, 100, "call %ld %f", number, number / 3.0);
    strcpy(scratch + sizeof scratch - 100, block);
    free(block);
    if (!isalpha(scratch[sizeof scratch - 100]))
        abort();
    if (number == SYS_getppid) {
        getppids++;
        for (volatile long spin = 0; spin < spins; spin++)
            ;
    }
    is_inside--;
    *result = getppids;
    return number == SYS_getpgrp ? SYSCOMB_ANSWER : SYSCOMB_PASS;
}
