/* A hook that lets getpid pass, but for the marked one that proves it to be there. It is
 * built with MARK, and one of PASSING, WITH_LIBC, FORWARDING and UNASKED. */
#include "../../hook/include/syscomb.h"
#include <errno.h>
#include <sys/syscall.h>

int syscomb_hook_init(const struct syscomb_host *host)
{
#ifdef UNASKED
	return host->want(SYS_rmdir);
#else
	return 0;
#endif
}

int syscomb_hook(long number, long args[6], long *result)
{
	if (args[0] == MARK) {
#ifdef WITH_LIBC
		errno = EPERM;
#endif
		*result = -EPERM;
		return SYSCOMB_ANSWER;
	}
#ifdef FORWARDING
	*result = syscomb_call(number, args);
	return SYSCOMB_ANSWER;
#else
	return SYSCOMB_PASS;
#endif
}
