/* Calls from the places that are hardest on a hook. It runs under heavy.c, whose getpgrp
 * returns how many getppids it has seen. */
#include "../../hazards/signals.h"
#include <malloc.h>

static volatile long ticks, is_done;
static pthread_key_t key;

HANDLER(tick) {
    RAW(SYS_getppid);
    ticks++;
}

/* Its syscalls come from inside malloc, with the one arena locked. */
static void *allocate(void *own) {
    pthread_setspecific(key, own);
    for (int round = 0; round < 200; round++) {
        void *volatile block = malloc(1 << 20);
        free(block);
        malloc_trim(0);
    }
    CHECK(pthread_getspecific(key) == own);
    return NULL;
}

static void *chatter(void *nothing) {
    while (!is_done)
        RAW(SYS_getuid);
    return NULL;
}

static void in_threads(void *(*work)(void *), void (*meanwhile)(void)) {
    pthread_t threads[4];
    for (int index = 0; index < COUNT(threads); index++)
        EQUAL(pthread_create(&threads[index], NULL, work, (void *)(index + 1L)), 0);
    meanwhile();
    for (int index = 0; index < COUNT(threads); index++)
        pthread_join(threads[index], NULL);
}

static void idle(void) {}

static void fork_often(void) {
    for (int round = 0; round < 200; round++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        EQUAL(status_of(child), 0);
    }
    is_done = 1;
}

static long resident_pages(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    EQUAL(fscanf(file, "%*d %ld", &pages), 1);
    fclose(file);
    return pages;
}

static void *call_once(void *nothing) { return (void *)RAW(SYS_getuid); }

int main(int count, char **words) {
    if (!strcmp(words[1], "malloc")) {
        mallopt(M_ARENA_MAX, 1);
        pthread_key_create(&key, NULL);
        REPEAT in_threads(allocate, idle);
    } else if (!strcmp(words[1], "fork")) {
        in_threads(chatter, fork_often);
    } else if (!strcmp(words[1], "threads")) {
        REPEAT in_threads(call_once, idle);
        long before = resident_pages();
        for (int round = 0; round < 1000; round++)
            in_threads(call_once, idle);
        CHECK(resident_pages() - before < 400);
    } else {
        long calls = 0, enough = atol(words[2]);
        handle(SIGALRM, tick, SA_RESTART, 0);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
        for (; ticks < enough; calls++)
            RAW(SYS_getppid);
        set_blocked(~0UL);
        EQUAL(getpgrp(), calls + ticks);
    }
}
