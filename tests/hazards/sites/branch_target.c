// A branch straight to a rewritten `syscall` makes the call that it meant, not
// the one that the instruction before the site would have loaded.
#include "../sites.h"

#define EITHER "test %rdx, %rdx\n" LOAD(SYS_mkdir) "jz 1f\n" LOAD(SYS_getpid) "1:\n"

SITES(sites, EITHER, "");

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        EQUAL(sites[form](0, 0, 1), getpid());
        probe_at(sites[form]);
    }
}
