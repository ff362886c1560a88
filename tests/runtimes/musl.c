// Says whether mkdir worked, in a thread and in a child.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void *make_directory(void *name) {
    dprintf(1, "%s: %d\n", (char *)name, mkdir(name, 0700) ? errno : 0);
    return NULL;
}

int main(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, make_directory, "thread") || pthread_join(thread, NULL))
        return 1;
    if (fork())
        return wait(NULL) < 0;
    make_directory("child");
}
