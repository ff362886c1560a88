// The rights to a protection key survive a call, and bind the call itself.
// needs glibc: musl has no pkey_get
#include "../sites.h"

EVERY_KIND(sites, "", "");

int main(void) {
    int key = pkey_alloc(0, 0);
    skip_unless(key >= 0, "this machine has no protection keys");
    char *page = map(PAGE, PROT_NONE);
    EQUAL(pkey_mprotect(page, PAGE, PROT_READ | PROT_WRITE, key), 0);
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        int rights = turn % 2 ? PKEY_DISABLE_WRITE : 0;
        EQUAL(pkey_set(key, rights), 0);
        check_kind(kind, sites[kind]((long)probe_path, 0700, 0));
        EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, NULL, page, 8), rights ? -EFAULT : 0);
        EQUAL(pkey_get(key), rights);
    }
}
