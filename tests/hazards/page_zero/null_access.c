// Reading or writing the first page faults, as an unmapped address does.
#include "../signals.h"

static sigjmp_buf back;
static volatile char *volatile address;

HANDLER(on_fault) {
    EQUAL(info->si_addr, address);
    EQUAL(info->si_code, SEGV_MAPERR);
    siglongjmp(back, 1);
}

static void *touch(void *unused) {
    for (address = NULL; (long)address < PAGE; address += 585) {
        probe();
        if (!sigsetjmp(back, 1))
            EQUAL(*address, 256);
        if (!sigsetjmp(back, 1))
            EQUAL(*address = 1, 256);
    }
    return NULL;
}

int main(void) {
    handle(SIGSEGV, on_fault, 0, 0);
    touch(NULL);
    join(start(touch, NULL));
}
