// An empty stack's pointer is the first address of whatever lies above it, which
// may be an aligned block of an interposer's. The child starts all the same.
#include "../sites.h"

#define ALIGNMENT (64 * PAGE)

// The child leaves at once, so it needs no memory below its stack pointer.
site clone_and_exit;
ASSEMBLE("clone_and_exit:" LOAD(SYS_clone) "syscall\n test %rax, %rax\n jz 1f\n ret\n"
         "1: xor %edi, %edi\n" LOAD(SYS_exit) "syscall");

// Aligned addresses in private writable memory, whoever owns it.
static int list_boundaries(long *boundaries, int room) {
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long from, to;
    char permissions[5];
    int count = 0;
    while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &from, &to, permissions) == 3) {
        if (strcmp(permissions, "rw-p"))
            continue;
        for (long at = (from + ALIGNMENT) & -ALIGNMENT; at < to && count < room; at += ALIGNMENT)
            boundaries[count++] = at;
    }
    fclose(maps);
    return count;
}

int main(void) {
    long boundaries[256];
    map(2 * ALIGNMENT, PROT_READ | PROT_WRITE);
    int count = list_boundaries(boundaries, COUNT(boundaries));
    CHECK(count > 0);
    for (int at = 0; at < count; at++)
        EQUAL(status_of(clone_and_exit(SIGCHLD, boundaries[at], 0)), 0);
    probe();
}
