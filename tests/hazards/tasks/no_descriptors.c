// With no descriptor to spare, fresh sites, threads and forks still work.
#include "../sites.h"

SITES(unused_so_far, LOAD(SYS_mkdir), "");

static void *probe_all(void *unused) {
    for (int form = 0; form < FORMS; form++)
        probe_at(unused_so_far[form]);
    return NULL;
}

static void make_calls(void) {
    join(start(probe_all, NULL));
}

int main(void) {
    EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}), 0);
    FAILS(dup(2), EMFILE);
    EQUAL(in_child(make_calls), 0);
    make_calls();
}
