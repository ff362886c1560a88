// Seccomp filters of the program's own.
#pragma once
#include "../signals.h"
#include "../sites.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))
#define CALLS(...) (int[]){__VA_ARGS__, -1}

// Answers the listed calls with `listed`, and all others with `otherwise`.
static inline long filter(const int *calls, unsigned listed, unsigned otherwise, int flags) {
    struct sock_filter code[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)}, *next = code + 1;
    for (; *calls >= 0; calls++) {
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, *calls, 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET, listed);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET, otherwise);
    struct sock_fprog program = {next - code, code};
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    return RAW(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static inline void answer(const int *calls, unsigned action) {
    EQUAL(filter(calls, action, SECCOMP_RET_ALLOW, 0), 0);
}

SITES(unused_so_far, LOAD(SYS_mkdir), "");

static inline void probe_fresh_sites(void) {
    for (int form = 0; form < FORMS; form++)
        probe_at(unused_so_far[form]);
}
