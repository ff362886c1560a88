// With no address space left, fresh sites and forks still work.
#include "../signals.h"
#include "../sites.h"

SITES(unused_so_far, LOAD(SYS_mkdir), "");

HANDLER(handler) {
    for (int form = 0; form < FORMS; form++)
        probe_at(unused_so_far[form]);
}

static void make_calls(void) {
    handle(SIGUSR1, handler, 0, 0);
    EQUAL(raise(SIGUSR1), 0);
}

int main(void) {
    rlim_t in_use = status_field("VmSize:") * 1024;
    EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){in_use, in_use}), 0);
    FAILS(mmap(NULL, 256 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
    EQUAL(in_child(make_calls), 0);
    make_calls();
}
