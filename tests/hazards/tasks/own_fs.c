// Calls and handlers work while FS points at nothing, as in runtimes that own it.
#include "../signals.h"
#include <asm/prctl.h>

static volatile long base_in_handler;

HANDLER(read_base) {
    RAW(SYS_arch_prctl, ARCH_GET_FS, &base_in_handler);
    probe();
}

int main(void) {
    long original, nothing = (long)map(16 * PAGE, PROT_NONE) + 8 * PAGE, pid = getpid();
    handle(SIGUSR1, read_base, 0, 0);
    EQUAL(RAW(SYS_arch_prctl, ARCH_GET_FS, &original), 0);
    REPEAT {
        RAW(SYS_arch_prctl, ARCH_SET_FS, nothing);
        probe();
        RAW(SYS_kill, pid, SIGUSR1);
        pid_t child = RAW(SYS_fork);
        if (!child) {
            probe();
            RAW(SYS_exit, 0);
        }
        RAW(SYS_arch_prctl, ARCH_SET_FS, original);
        EQUAL(base_in_handler, nothing);
        EQUAL(status_of(child), 0);
    }
}
