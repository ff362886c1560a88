/* A library whose constructor starts a thread. */
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return NULL;
}

__attribute__((constructor)) static void start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
}
