// A program may take GS for itself with arch_prctl, as Wine does.
#include "own_gs.h"
#include <asm/prctl.h>

static void set_base(void *base) {
    EQUAL(RAW(SYS_arch_prctl, ARCH_SET_GS, base), 0);
}

static void *base(void) {
    void *base;
    EQUAL(RAW(SYS_arch_prctl, ARCH_GET_GS, &base), 0);
    return base;
}

int main(void) {
    EQUAL(base(), NULL);
    check_own_gs();
}
