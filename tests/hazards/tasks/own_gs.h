// Checks that GS stays the program's, given a way to set its base and read it.
#include "../signals.h"

static void set_base(void *base);
static void *base(void);

static long block[PAGE] = {42};

static void check_base(void) {
    long first;
    REPEAT probe();
    __asm__ volatile("mov %%gs:0, %0" : "=r"(first));
    EQUAL(first, 42);
    EQUAL(base(), block);
}

HANDLER(in_handler) {
    check_base();
}

static void *in_thread(void *unused) {
    check_base();
    set_base(NULL);
    probe();
    return NULL;
}

static void check_own_gs(void) {
    handle(SIGUSR1, in_handler, 0, 0);
    REPEAT {
        // The sites are rewritten before the base changes under them.
        REPEAT probe();
        set_base(block);
        check_base();
        EQUAL(raise(SIGUSR1), 0);
        join(start(in_thread, NULL));
        EQUAL(in_child(check_base), 0);
        set_base(map(PAGE, PROT_NONE));
        probe();
        set_base(NULL);
    }
    for (int at = 1; at < COUNT(block); at++)
        EQUAL(block[at], 0);
}
