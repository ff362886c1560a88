// A real fault kills with its own signal, unless a handler is free to take it.
#include "../signals.h"

static volatile char *address;
static int fault;

HANDLER(leave) {
    EQUAL(signal, fault);
    EQUAL(info->si_addr, address);
    probe();
    _exit(42);
}

static void by_default(void) {
    *address = 1;
}

static void ignored(void) {
    signal(fault, SIG_IGN);
    *address = 1;
}

static void handled(void) {
    handle(fault, leave, 0, 0);
    *address = 1;
}

static void handled_but_blocked(void) {
    set_blocked(BIT(fault));
    handled();
}

int main(void) {
    char *past_the_end = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    REPEAT {
        fault = turn % 2 ? SIGBUS : SIGSEGV;
        address = turn % 2 ? past_the_end : map(PAGE, PROT_NONE);
        EQUAL(in_child(by_default), fault);
        EQUAL(in_child(ignored), fault);
        EQUAL(in_child(handled), W_EXITCODE(42, 0));
        EQUAL(in_child(handled_but_blocked), fault);
    }
}
