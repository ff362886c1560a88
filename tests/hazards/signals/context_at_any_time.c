// Whenever a signal strikes a loop of calls, its context shows that loop, with
// the loop's own stack pointer. Profilers and garbage collectors rely on that.
#include "../signals.h"
#include "../sites.h"

#define BEGIN "mov %rsp, loop_stack(%rip)\n 1:\n"
#define END "cmpl $0, ticks_left(%rip)\n jg 1b\n movq $0, loop_stack(%rip)\n"

EVERY_KIND(loops, BEGIN, END);

extern const char __executable_start[], etext[];
volatile long loop_stack;
volatile int ticks_left;

HANDLER(sample) {
    if (!loop_stack)
        return;
    const char *instruction = (const char *)REGISTER(context, RIP);
    CHECK(instruction >= __executable_start && instruction < etext);
    EQUAL(REGISTER(context, RSP), loop_stack);
    EQUAL(REGISTER(context, RDI), probe_path);
    ticks_left--;
}

int main(void) {
    handle(SIGALRM, sample, 0, 0);
    set_timer(true);
    for (int kind = 0; kind < KINDS; kind++) {
        ticks_left = scaled(80);
        check_kind(kind, loops[kind]((long)probe_path, 0700, 0));
    }
    set_timer(false);
}
