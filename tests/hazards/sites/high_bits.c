// The kernel ignores the upper half of rax, so the policy must too.
#include "../sites.h"

SITES(sites, "{disp32} lea 0(%rdx), %rax\n", "");

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        EQUAL(sites[form](0, 0, SYS_getpid), getpid());
        EQUAL(sites[form](0, 0, 1L << 32 | SYS_getpid), getpid());
        check_probe(sites[form]((long)PROBE, 0700, -(1L << 32) | SYS_mkdir));
    }
}
