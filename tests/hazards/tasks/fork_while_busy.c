// A child inherits no lock, whatever the other threads were doing at the fork.
#include "../signals.h"
#include "../sites.h"

SITES(unused_so_far, LOAD(SYS_mkdir), "");

static _Atomic bool done;

HANDLER(handler) {}

static void *change_things(void *unused) {
    handle(SIGUSR1, handler, 0, 0);
    char *page = map(PAGE, RWX);
    probe_at(emit(page, SYS_mkdir));
    EQUAL(munmap(page, PAGE), 0);
    return NULL;
}

static void *keep_busy(void *unused) {
    do
        join(start(change_things, NULL));
    while (!done);
    return NULL;
}

static void child(void) {
    for (int form = 0; form < FORMS; form++)
        probe_at(unused_so_far[form]);
    join(start(change_things, NULL));
}

int main(void) {
    pthread_t busy = start(keep_busy, NULL);
    for (int forks = scaled(100); forks; forks--)
        EQUAL(in_child(child), 0);
    done = true;
    join(busy);
}
