/* Does with mkdir, or mmap, what HOOK says. It asks for no other call, and counts all that it sees. */
#include "../../../hook/include/syscomb.h"
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IS(name) (!strcmp(script, name))

static const struct syscomb_host *host;
static const char *script;
static long seen;

static void *make_own(void *name) { return (void *)(long)mkdir(name, 0755); }

int syscomb_hook_init(const struct syscomb_host *given)
{
    host = given;
    script = strdup(getenv("HOOK") ?: "pass");
    if (IS("thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, make_own, "by_thread");
        pthread_join(thread, NULL);
    }
    if (host->want(-1) != -1 || host->want(1 << 20) != -1)
        abort();
    return IS("refuse") ? 7 : host->want(IS("allocate") ? SYS_mmap : SYS_mkdir);
}

__attribute__((destructor)) static void tell_count(void)
{
    if (IS("destructor"))
        make_own("by_destructor");
    printf("seen %ld\n", seen);
}

int syscomb_hook(long number, long args[6], long *result)
{
    seen++;
    if (host->want(SYS_rmdir) != -1)
        abort();
    if (IS("answer") || IS("fail")) {
        *result = IS("fail") ? -EDQUOT : 0;
        return SYSCOMB_ANSWER;
    } else if (IS("make")) {
        *result = syscomb_call(number, args);
        printf("saw %ld\n", *result);
        return SYSCOMB_ANSWER;
    } else if (IS("allocate")) {
        *result = (long)malloc(1 << 20);
        return SYSCOMB_ANSWER;
    } else if (IS("rename")) {
        args[0] = (long)"renamed";
    } else if (IS("mode")) {
        args[1] = 0700;
    } else if (IS("edit")) {
        char byte = 'X';
        if (host->copy(&byte, NULL, 1) || host->copy(NULL, &byte, 1) || host->copy((void *)args[0], &byte, 1) != 1)
            abort();
    } else if (IS("symlink")) {
        printf("symlink: %s\n", symlink("nowhere", "by_hook") ? strerrorname_np(errno) : "ok");
    } else if (IS("crash")) {
        *(volatile int *)args[1] = 0;
    }
    return SYSCOMB_PASS;
}
