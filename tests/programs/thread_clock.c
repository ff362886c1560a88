// Reads a clock for which the vDSO makes a real call, once there are two threads.
#include <pthread.h>
#include <time.h>

static void *read_clock(void *unused) {
    struct timespec now;
    for (int count = 0; count < 500; count++)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return unused;
}

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, read_clock, NULL) || pthread_join(thread, NULL);
}
