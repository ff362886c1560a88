// The next program starts under a filter that kills for a call which it never
// makes itself, but which an interposer might while it sets up.
#include "filter.h"

static char *self;

static void exec_again(void) {
    EQUAL(execl(self, self, "again", NULL), 0);
}

// Kills for `number` if its argument `index` has any of these `bits`.
static void exec_without(int number, int index, unsigned bits) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, __builtin_offsetof(struct seccomp_data, args) + 8 * index),
        BPF_JUMP(BPF_JMP | BPF_JSET, bits, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT(code), code};
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    exec_again();
}

static void without_new_code(void) {
    exec_without(SYS_mprotect, 2, PROT_EXEC);
}

static void without_new_signal_stack(void) {
    exec_without(SYS_sigaltstack, 0, ~0u);
}

static void without_sigaltstack(void) {
    answer(CALLS(SYS_sigaltstack), SECCOMP_RET_KILL_PROCESS);
    exec_again();
}

int main(int argc, char **argv) {
    self = argv[0];
    probe_fresh_sites();
    if (argc == 1) {
        EQUAL(in_child(without_new_code), 0);
        EQUAL(in_child(without_new_signal_stack), 0);
        EQUAL(in_child(without_sigaltstack), 0);
    }
}
