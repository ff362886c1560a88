// A small program starts, and makes threads, within 128 MiB of address space.
#include "again.h"

static void *probe_in_thread(void *unused) {
    probe();
    return NULL;
}

int main(int argc, char **argv) {
    if (is_again(argc, argv)) {
        REPEAT join(start(probe_in_thread, NULL));
        return 0;
    }
    EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){128 << 20, 128 << 20}), 0);
    EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
