// A handler may jump out of a blocked call, any number of times.
#include "../signals.h"

static sigjmp_buf back;

HANDLER(jump_back) {
    siglongjmp(back, 1);
}

int main(void) {
    use_alternate_stack(16 * PAGE, 0);
    for (volatile int jumps = 0; jumps < scaled(400); jumps++) {
        handle(SIGUSR1, jump_back, jumps % 2 ? SA_ONSTACK : 0, BIT(SIGSYS));
        static pthread_t thread;
        if (!sigsetjmp(back, 1)) {
            // The signal can't come before the call sleeps.
            thread = interrupt(SYS_pause);
            EQUAL(pause(), 0);
        }
        join(thread);
        EQUAL(blocked(), 0);
        EQUAL(alternate_stack().ss_flags, 0);
        probe();
    }
}
