// Hundreds of threads with the smallest stacks live at once, and each has its
// own mask.
#include "../signals.h"
#include <limits.h>

static pthread_barrier_t all_alive;

static void *live(void *number) {
    unsigned long mask = (long)number % 2 ? BIT(SIGSYS) : BIT(SIGUSR1);
    set_blocked(mask);
    pthread_barrier_wait(&all_alive);
    EQUAL(blocked(), mask);
    probe();
    return NULL;
}

int main(void) {
    pthread_t threads[500];
    pthread_attr_t small;
    long count = scaled(COUNT(threads));
    pthread_attr_init(&small);
    EQUAL(pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN), 0);
    pthread_barrier_init(&all_alive, NULL, count);
    for (long at = 0; at < count; at++)
        EQUAL(pthread_create(&threads[at], &small, live, (void *)at), 0);
    for (long at = 0; at < count; at++)
        join(threads[at]);
}
