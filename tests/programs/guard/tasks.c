/* Does one thing with its tasks.
 *
 *     tasks exec-from-thread PROGRAM ARGS...   a thread in `serve` that is not the leader execs
 *     tasks storm TIMES      children in `serve` try mkdir while others fork and exit
 *     tasks flood TIMES      mkdir that often, as fast as possible, in `serve`
 *     tasks insist           mkdir until it has been refused, and then until it has long not been
 *     tasks two-threads      prints the second thread's id; after a line, each makes a directory */
#include <pthread.h>
#include <sys/stat.h>

#include "child.h"

static void *exec_in_serve(void *arguments)
{
    serve();
    execv(*(char **)arguments, arguments);
    exit(98);
}

static void *fork_often(void *times)
{
    serve();
    for (long time = 0; time < (long)times; time++) {
        pid_t child = fork();
        if (child == 0)
            _exit(mkdir("escaped", 0755) == 0);
        require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
    }
    return NULL;
}

static pthread_barrier_t go;

static void *make_when_told(void *name)
{
    dprintf(1, "tid %d\n", gettid());
    pthread_barrier_wait(&go);
    mkdir(name, 0755);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[4];
    if (!strcmp(argv[1], "exec-from-thread")) {
        pthread_create(threads, NULL, exec_in_serve, argv + 2);
        pause();
    } else if (!strcmp(argv[1], "storm")) {
        for (size_t each = 0; each < COUNT(threads); each++)
            pthread_create(threads + each, NULL, fork_often, (void *)(atol(argv[2]) / COUNT(threads)));
        for (size_t each = 0; each < COUNT(threads); each++)
            pthread_join(threads[each], NULL);
    } else if (!strcmp(argv[1], "flood")) {
        serve();
        for (long time = atol(argv[2]); time > 0; time--)
            mkdir("", 0755);
    } else if (!strcmp(argv[1], "insist")) {
        while (mkdir("/tmp", 0755) && errno != EPERM)
            usleep(1000);
        dprintf(1, "refused\n");
        for (int unrefused = 0; unrefused < 2000; usleep(1000))
            unrefused += mkdir("/tmp", 0755) && errno != EPERM;
    } else {
        pthread_barrier_init(&go, NULL, 2);
        pthread_create(threads, NULL, make_when_told, "second");
        getchar();
        mkdir("first", 0755);
        pthread_barrier_wait(&go);
        pthread_join(threads[0], NULL);
    }
    return 0;
}
