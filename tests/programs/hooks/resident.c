/* Checks what neighbour.c, given the same HOOK, finds or leaves behind. */
#include "../../hazards/signals.h"
#include <sched.h>

#define IS(name) (!strcmp(getenv("HOOK"), name))

static volatile int is_locked;

static void *keep_lock(void *nothing) { return (void *)RAW(SYS_getpgrp, &is_locked); }

static void *check_guard(void *nothing) {
    CHECK(getpgrp() >= 128 << 10);
    return nothing;
}

static void find_lock_free(void) { EQUAL(RAW(SYS_getpgrp, NULL), 0); }

int main(void) {
    if (IS("thread")) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGTERM);
        sigprocmask(SIG_BLOCK, &set, NULL);
        kill(getpid(), SIGTERM);
        EQUAL(sigwaitinfo(&set, NULL), SIGTERM);
    } else if (IS("key")) {
        pthread_key_t key;
        EQUAL(pthread_key_create(&key, NULL), 0);
        CHECK(pthread_getspecific(key) == NULL);
        EQUAL(getpgrp(), 0);
    } else if (IS("library")) {
        EQUAL(getpgrp(), 7);
    } else if (IS("lock")) {
        start(keep_lock, NULL);
        AWAIT(is_locked);
        EQUAL(in_child(find_lock_free), 0);
    } else if (IS("stack")) {
        join(start(check_guard, NULL));
    } else if (IS("id")) {
        EQUAL(RAW(SYS_getpgrp), gettid());
        pid_t child = fork();
        EQUAL(RAW(SYS_getpgrp), gettid());
        if (child)
            EQUAL(status_of(child), 0);
    } else if (IS("cpu")) {
        cpu_set_t allowed, one;
        EQUAL(sched_getaffinity(0, sizeof allowed, &allowed), 0);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof one, &one))
                EQUAL(RAW(SYS_getpgrp), cpu);
        }
    } else {
        EQUAL(getpgrp(), true);
    }
}
