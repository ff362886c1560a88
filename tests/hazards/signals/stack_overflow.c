// An overflow is caught on the alternate stack, wherever in a call it strikes,
// and kills when there is none.
#include "../signals.h"

static sigjmp_buf back;

HANDLER(recover) {
    probe();
    siglongjmp(back, 1);
}

static long descend(long depth) {
    volatile char frame[200];
    frame[0] = RAW(SYS_getpid);
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void overflow(void) {
    descend(0);
}

int main(void) {
    struct rlimit limit = {256 * 1024, 256 * 1024};
    EQUAL(setrlimit(RLIMIT_STACK, &limit), 0);
    handle(SIGSEGV, recover, SA_ONSTACK, 0);
    EQUAL(in_child(overflow), SIGSEGV);
    use_alternate_stack(16 * PAGE, 0);
    for (volatile int turn = 0; turn < 4; turn++)
        if (!sigsetjmp(back, 1))
            overflow();
    EQUAL(blocked(), 0);
}
