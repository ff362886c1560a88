// A transition point. Where mkdir is denied, the state after it loses rmdir too.
#include "filter.h"

__attribute__((noipa)) void narrow(void) {
    __asm__ volatile(".nops 8");
}

static inline void check_state(bool narrowed) {
    EQUAL(RAW(SYS_rmdir, "missing"), denied && narrowed ? -EPERM : -ENOENT);
}
