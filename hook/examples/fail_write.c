/* Fault injection: the nth write of a program fails, as on a full disk.
 *
 *     cc -shared -fPIC -o fail_write.so fail_write.c
 *     FAIL_WRITE=3 SYSCOMB_HOOK=./fail_write.so LD_PRELOAD=$(syscomb lib) app
 *
 * Each program counts anew, and a forked child counts on from its parent. */
#include "../include/syscomb.h"
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

static atomic_long writes_to_go;

int syscomb_hook_init(const struct syscomb_host *host)
{
	char *text = getenv("FAIL_WRITE"), *end;
	if (!text || (writes_to_go = strtol(text, &end, 10)) < 1 || *end) {
		fputs("fail_write: set FAIL_WRITE to the number of a write, from 1\n", stderr);
		return 1;
	}
	return host->want(SYS_write);
}

int syscomb_hook(long number, long args[6], long *result)
{
	if (--writes_to_go != 0)
		return SYSCOMB_PASS;
	*result = -ENOSPC;
	return SYSCOMB_ANSWER;
}
