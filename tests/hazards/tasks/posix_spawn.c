// Spawned programs are under the policy, a failed spawn says why, and neither
// leaks memory or descriptors in the parent.
#include "../hazard.h"
#include <spawn.h>

static void spawn_both(char *self) {
    char *arguments[] = {self, "child", NULL};
    pid_t child;
    EQUAL(posix_spawn(&child, self, NULL, NULL, arguments, environ), 0);
    EQUAL(status_of(child), 0);
    EQUAL(posix_spawn(&child, "missing", NULL, NULL, arguments, environ), ENOENT);
}

int main(int argc, char **argv) {
    probe();
    if (argc > 1)
        return 0;
    REPEAT spawn_both(argv[0]);
    long size = status_field("VmSize:"), next_descriptor = dup(2);
    for (int spawns = scaled(100); spawns; spawns--)
        spawn_both(argv[0]);
    CHECK(status_field("VmSize:") < size + 128);
    EQUAL(dup(2), next_descriptor + 1);
}
