// SECCOMP_RET_TRAP reaches the program's handler, which sees the real site and
// supplies the result. With SIGSYS blocked, it kills.
#include "filter.h"
#include <linux/audit.h>

SITES(trapped, "lea 1f(%rip), %r9\n" LOAD(SYS_getppid), "1:\n");

HANDLER(emulate) {
    EQUAL(info->si_code, 1);
    EQUAL(info->si_errno, 7);
    EQUAL(info->si_syscall, SYS_getppid);
    EQUAL(info->si_arch, AUDIT_ARCH_X86_64);
    EQUAL(info->si_call_addr, REGISTER(context, R9));
    EQUAL(REGISTER(context, RIP), REGISTER(context, R9));
    EQUAL(REGISTER(context, RAX), SYS_getppid);
    REGISTER(context, RAX) = REGISTER(context, RDI) + 1;
    probe();
}

static void while_blocked(void) {
    set_blocked(BIT(SIGSYS));
    getppid();
}

int main(void) {
    handle(SIGSYS, emulate, 0, 0);
    REPEAT CHECK(trapped[PADDED](0, 0, 0) > 0);
    answer(CALLS(SYS_getppid), SECCOMP_RET_TRAP | 7);
    for (int form = 0; form < FORMS; form++)
        REPEAT EQUAL(trapped[form](turn, 0, 0), turn + 1);
    EQUAL(in_child(while_blocked), SIGSYS);
}
