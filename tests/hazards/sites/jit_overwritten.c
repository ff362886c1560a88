// Generated code may be patched or replaced after it has run.
#include "../sites.h"

int main(void) {
    char *page = map(PAGE, RWX);
    REPEAT {
        site *code = emit(page, SYS_getpid);
        REPEAT EQUAL(code(0, 0, 0), getpid());
        page[1] = SYS_mkdir;
        probe_at(code);
        // Two no-ops take the place of the syscall.
        memset(page + 5, 0x90, 2);
        EQUAL(code(0, 0, 0), SYS_mkdir);

        probe_at(emit(page + turn, SYS_mkdir));
        EQUAL(mprotect(page, PAGE, PROT_READ | PROT_EXEC), 0);
        probe_at(code = (site *)(page + turn));
        EQUAL(mprotect(page, PAGE, RWX), 0);
    }
}
