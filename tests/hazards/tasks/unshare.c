// A program is still single-threaded, so it can enter new namespaces, and the
// policy holds for the first process there.
#include "../hazard.h"

static void *probe_in_thread(void *unused) {
    probe();
    return NULL;
}

static void first_process(void) {
    EQUAL(getpid(), 1);
    REPEAT probe();
    join(start(probe_in_thread, NULL));
}

int main(void) {
    EQUAL(status_field("Threads:"), 1);
    REPEAT EQUAL(unshare(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_FILES | CLONE_FS), 0);
    probe();
    skip_unless(!unshare(CLONE_NEWUSER | CLONE_NEWPID), "user namespaces are not available");
    EQUAL(in_child(first_process), 0);
}
