// A program may take GS for itself with wrgsbase, which no interposer sees.
#include "own_gs.h"
#include <asm/hwcap2.h>
#include <sys/auxv.h>

static void set_base(void *base) {
    __asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
}

static void *base(void) {
    void *base;
    __asm__ volatile("rdgsbase %0" : "=r"(base));
    return base;
}

int main(void) {
    skip_unless(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE, "this machine has no wrgsbase");
    check_own_gs();
}
