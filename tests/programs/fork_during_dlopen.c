/* Forks while a thread loads argv[1] over and over. Each child loads argv[2],
 * and must not hang. It may fail: glibc's own lists can be half changed. */
#include "../hazards/hazard.h"
#include <dlfcn.h>
#include <link.h>

static _Atomic bool loading;

static void *load_forever(void *path)
{
    for (;; loading = true)
        EQUAL(dlclose(dlopen(path, RTLD_NOW)), 0);
    return NULL;
}

static void leave(int signal) { _exit(0); }
static int stop(struct dl_phdr_info *object, size_t size, void *unused) { return 1; }

static void load_in_child(const char *path)
{
    /* One of glibc's own locks can stay held across a fork; that proves nothing. */
    signal(SIGALRM, leave);
    ualarm(50000, 0);
    dl_iterate_phdr(stop, NULL);
    alarm(10);
    signal(SIGALRM, SIG_DFL);
    dlopen(path, RTLD_NOW);
    _exit(0);
}

int main(int argc, char **argv)
{
    pid_t children[40];
    start(load_forever, argv[1]);
    AWAIT(loading);
    for (int at = 0; at < COUNT(children); at++) {
        usleep(100);
        if (!(children[at] = fork()))
            load_in_child(argv[2]);
    }
    for (int at = 0; at < COUNT(children); at++)
        CHECK(status_of(children[at]) != SIGALRM);
    _exit(0);
}
