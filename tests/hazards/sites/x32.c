// An x32 number never slips past a policy, even from a site that is in use.
// unlearnable: a policy can't name an x32 call
#include "../sites.h"

#define X32 0x40000000

SITES(sites, "{disp32} lea 0(%rdx), %eax\n", "");

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        long result = sites[form]((long)PROBE, 0700, X32 | SYS_mkdir);
        // Most kernels leave the x32 calls out.
        if (result == -ENOSYS)
            FAILS(access(PROBE, F_OK), ENOENT);
        else
            check_probe(result);
        EQUAL(sites[form](0, 0, SYS_getpid), getpid());
    }
}
