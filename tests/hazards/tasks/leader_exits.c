// The other threads carry on under the policy after the first one has exited.
// needs glibc: musl cannot join the first thread of a forked child
#include "../sites.h"

SITES(unused_so_far, LOAD(SYS_mkdir), "");

static void *probe_all(void *unused) {
    for (int form = 0; form < FORMS; form++)
        probe_at(unused_so_far[form]);
    return NULL;
}

static void *outlive(void *leader) {
    join((pthread_t)leader);
    join(start(probe_all, NULL));
    _exit(42);
}

static void leave_early(void) {
    start(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

int main(void) {
    EQUAL(in_child(leave_early), W_EXITCODE(42, 0));
}
