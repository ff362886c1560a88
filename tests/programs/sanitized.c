/* Built with a sanitizer, whose options it sets itself. With an argument it overruns a buffer. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

const char *__asan_default_options(void) { return "exitcode=7"; }

static void *greet(void *unused)
{
    puts("started");
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    pthread_create(&thread, NULL, greet, NULL);
    pthread_join(thread, NULL);
    volatile char *volatile buffer = malloc(1);
    buffer[count - 1] = 0;
    free((void *)buffer);
}
