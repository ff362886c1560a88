// A handler starts with fresh floating-point state, finds the interrupted one
// in its context, and may edit it there. The upper halves survive it.
#include "../signals.h"
#include "../sites.h"
#include <xmmintrin.h>

SITES(kills, "vmovdqu (%rdx), %ymm7\n" LOAD(SYS_kill), "vmovdqu %ymm7, (%rdx)\n");

HANDLER(edit) {
    fpregset_t saved = ((ucontext_t *)context)->uc_mcontext.fpregs;
    EQUAL(_MM_GET_ROUNDING_MODE(), _MM_ROUND_NEAREST);
    EQUAL(saved->mxcsr & _MM_ROUND_MASK, _MM_ROUND_UP);
    EQUAL(saved->_xmm[7].element[1], 2);
    saved->_xmm[7].element[0] = 42;
    __asm__ volatile("vzeroall" ::: "xmm7");
    probe();
}

int main(void) {
    skip_unless(__builtin_cpu_supports("avx"), "this CPU has no AVX");
    handle(SIGUSR1, edit, 0, 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    for (int form = 0; form < FORMS; form++) REPEAT {
        int lanes[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        EQUAL(kills[form](getpid(), SIGUSR1, (long)lanes), 0);
        EQUAL(lanes[0], 42);
        EQUAL(lanes[7], 8);
        EQUAL(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
    }
}
