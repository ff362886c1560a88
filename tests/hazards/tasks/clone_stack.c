// clone and clone3 start a child on the stack that they were given, with the
// parent's registers, whatever else it shares.
#include "../signals.h"
#include "../sites.h"
#include <linux/sched.h>

#define CHILD_CALLS_RDX "test %rax, %rax\n jnz 1f\n mov %rsp, %rdi\n call *%rdx\n 1:\n"

SITES(clones, LOAD(SYS_clone), CHILD_CALLS_RDX);
SITES(clone3s, LOAD(SYS_clone3), CHILD_CALLS_RDX);

static char stack[16 * PAGE] __attribute__((aligned(16)));
static volatile bool ran;

static void child(char *stack_pointer) {
    EQUAL(stack_pointer, stack + sizeof stack);
    EQUAL(blocked(), BIT(SIGSYS));
    probe();
    ran = true;
    RAW(SYS_exit, 0);
}

int main(void) {
    const long kinds[] = {0, CLONE_VM, CLONE_VFORK, CLONE_VM | CLONE_VFORK,
                          CLONE_VM | CLONE_SIGHAND | CLONE_FILES | CLONE_FS};
    set_blocked(BIT(SIGSYS));
    for (int form = 0; form < FORMS; form++)
        for (int at = 0; at < COUNT(kinds); at++) REPEAT {
            struct clone_args given = {.flags = kinds[at], .exit_signal = SIGCHLD,
                                       .stack = (long)stack, .stack_size = sizeof stack};
            ran = false;
            pid_t pid = turn % 2
                ? clone3s[form]((long)&given, sizeof given, (long)child)
                : clones[form](kinds[at] | SIGCHLD, (long)stack + sizeof stack, (long)child);
            EQUAL(status_of(pid), 0);
            EQUAL(ran, !!(kinds[at] & CLONE_VM));
            EQUAL(given.stack_size, sizeof stack);
        }
}
