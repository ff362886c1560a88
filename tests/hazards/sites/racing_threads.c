// Threads run through sites, at every alignment, while those are rewritten.
#include "../sites.h"

#define FRESH(around) ".set lead, 0\n .rept 256\n .balign 64\n .nops 16 + lead % 64\n"          \
    "7: .cfi_startproc\n" around LOAD(SYS_getppid) "syscall\n" around "ret\n .cfi_endproc\n"    \
    PADDING ".pushsection .data\n .quad 7b\n .popsection\n .set lead, lead + 1\n .endr\n"

extern site *fresh[512];
ASSEMBLE(".pushsection .data\n .balign 8\n fresh:\n .popsection\n" FRESH("") FRESH(CROWD));

enum { THREADS = 3 };
static _Atomic int arrivals;

static void *race(void *parent) {
    for (int at = 0; at < COUNT(fresh); at++) {
        arrivals++;
        AWAIT(arrivals >= (at + 1) * THREADS);
        for (int calls = scaled(40); calls; calls--)
            EQUAL(fresh[at](0, 0, 0), parent);
    }
    probe();
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++)
        threads[at] = start(race, (void *)(long)getppid());
    for (int at = 0; at < THREADS; at++)
        join(threads[at]);
}
