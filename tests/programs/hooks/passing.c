/* Sees every call, and lets each pass. It is too plain to need anything saved. */
#include "../../../hook/include/syscomb.h"

int syscomb_hook(long number, long args[6], long *result) { return SYSCOMB_PASS; }
