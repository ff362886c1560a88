/* Uses all that a hook may use. With FORWARDS it makes every call itself. */
#include "../../../hook/include/syscomb.h"
#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __thread char last_call[64];
static __thread volatile int depth;

static void spoil_registers(long number)
{
    volatile long double third = number;
    third /= 3;
    fesetround(FE_UPWARD);
    feraiseexcept(FE_DIVBYZERO);
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                         "vcmptrueps %ymm\\n, %ymm\\n, %ymm\\n\n.endr");
    if (__builtin_cpu_supports("avx512bw"))
        __asm__ volatile(".irp n,0,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpternlogd $255, %zmm\\n, %zmm\\n, %zmm\\n\n.endr\n"
                         ".irp n,0,1,2,3,4,5,6,7\n"
                         "kxnorq %k\\n, %k\\n, %k\\n\n.endr");
}

int syscomb_hook(long number, long args[6], long *result)
{
    char *text;
    if (depth++ || fegetround() != FE_TONEAREST || asprintf(&text, "call %ld", number) < 0)
        abort();
    strcpy(last_call, text);
    free(text);
#ifdef FORWARDS
    long value = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    *result = value == -1 ? -errno : value;
#endif
    if (!isalpha(last_call[0]) || atol(last_call + 5) != number)
        abort();
    depth--;
    spoil_registers(number);
#ifdef FORWARDS
    return SYSCOMB_ANSWER;
#else
    return SYSCOMB_PASS;
#endif
}
