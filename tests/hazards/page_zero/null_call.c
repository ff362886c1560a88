// A call through a null or small pointer faults there, and makes no syscall
// even when the registers hold one.
#include "../signals.h"

static sigjmp_buf back;
static volatile long target, stack_before;

HANDLER(on_fault) {
    EQUAL(info->si_addr, target);
    EQUAL(REGISTER(context, RIP), target);
    EQUAL(REGISTER(context, RSP), stack_before - 8);
    siglongjmp(back, 1);
}

static void call_target(void) {
    __asm__ volatile("mov %%rsp, %0\n call *%1" : "=m"(stack_before)
                     : "d"(target), "a"(SYS_mkdir), "D"("stray"), "S"(0700) : "rcx", "r11", "memory");
    CHECK(!"the call returned");
}

int main(void) {
    REPEAT probe();
    EQUAL(in_child(call_target), SIGSEGV);
    handle(SIGSEGV, on_fault, 0, 0);
    const long targets[] = {0, 1, SYS_mkdir, 511, 512, PAGE - 1, 3 * PAGE};
    for (volatile int at = 0; at < COUNT(targets); at++) {
        target = targets[at];
        if (!sigsetjmp(back, 1))
            call_target();
    }
    FAILS(access("stray", F_OK), ENOENT);
}
