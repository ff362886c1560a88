/* Looks plain, but a function that it calls on one branch runs the instructions in HIDDEN. */
#include "../../../hook/include/syscomb.h"

__attribute__((noipa)) static void hidden(void) { __asm__ volatile(HIDDEN ::: "rax"); }

int syscomb_hook(long number, long args[6], long *result)
{
    if (number >= 0)
        hidden();
    return SYSCOMB_PASS;
}
