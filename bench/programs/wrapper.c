/* Interposition at the level of libc: check the call, then pass it on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>

static int (*next)(void);

__attribute__((constructor)) static void find_next(void) { next = dlsym(RTLD_NEXT, "getpid"); }

/* The argument is the register that carries the benchmark's mark. */
int checkd_getpid(unsigned long mark) __asm__("getpid");
int checkd_getpid(unsigned long mark) { return mark == MARK ? -EPERM : next(); }
