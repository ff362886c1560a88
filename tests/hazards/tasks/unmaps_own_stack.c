// A thread may unmap the stack that it runs on and then exit, as musl's do.
#include "../signals.h"
#include "../sites.h"

#define THEN_EXIT "mov %rax, unmapped(%rip)\n xor %edi, %edi\n" LOAD(SYS_exit) "syscall\n"

SITES(unmap_and_exit, LOAD(SYS_munmap), THEN_EXIT);

volatile long unmapped;
static char *stack;

static int thread(void *last_code) {
    probe();
    set_blocked(~0UL);
    return ((site *)last_code)((long)stack, 16 * PAGE, 0);
}

int main(void) {
    int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_FILES | CLONE_CHILD_CLEARTID;
    for (int form = 0; form < FORMS; form++) REPEAT {
        volatile pid_t alive = 1;
        unmapped = -1;
        stack = map(16 * PAGE, PROT_READ | PROT_WRITE);
        CHECK(clone(thread, stack + 16 * PAGE, flags, unmap_and_exit[form], NULL, NULL, &alive) > 0);
        AWAIT(!alive);
        EQUAL(unmapped, 0);
    }
}
