// A refused clone reports the kernel's reason, and leaves everything as it was.
#include "../signals.h"
#include <linux/sched.h>

static void fail_to_clone(void) {
    struct clone_args thread_alone = {.flags = CLONE_VM | CLONE_THREAD};
    struct { struct clone_args known; long unknown[32]; } too_new = {.unknown[31] = 1};
    EQUAL(RAW(SYS_clone, CLONE_VM | CLONE_THREAD, &thread_alone), -EINVAL);
    EQUAL(RAW(SYS_clone3, &thread_alone, sizeof thread_alone), -EINVAL);
    EQUAL(RAW(SYS_clone3, &thread_alone, 8), -EINVAL);
    EQUAL(RAW(SYS_clone3, &too_new, sizeof too_new), -E2BIG);
    EQUAL(blocked(), 0);
    probe();
}

int main(void) {
    // A first thread has the sites of every file that has made a call rewritten, once.
    status_field("VmSize:");
    REPEAT fail_to_clone();
    long size = status_field("VmSize:");
    for (int turn = 0; turn < scaled(200); turn++)
        fail_to_clone();
    CHECK(status_field("VmSize:") < size + 128);
}
