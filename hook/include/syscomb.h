/* The interface between syscomb and a hook: a shared library that sees syscalls.
 *
 *     cc -shared -fPIC -o hook.so hook.c
 *     syscomb run --policy app.json --hook ./hook.so -- app
 *
 * A hook built with this header works with every later release. The manual's
 * page on hooks has the rules. */
#ifndef SYSCOMB_H
#define SYSCOMB_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SYSCOMB_EXPORT __attribute__((visibility("default")))

/* What syscomb_hook returns. */
#define SYSCOMB_PASS 0   /* check the call and run it, with `args` as they are now */
#define SYSCOMB_ANSWER 1 /* the program gets `*result`: a value, or a negated errno */

/* The errno of a call that the hook makes for the program, but that cannot be
 * made until the hook has returned. Nothing has happened. Answer with this
 * error, or pass; the program never sees it. */
#define SYSCOMB_ELATER 512

/* Required. Called for each syscall, before the policy's verdict, from any
 * thread. The hook's own syscalls are checked, but not hooked. */
SYSCOMB_EXPORT int syscomb_hook(long number, long args[6], long *result);

/* Valid for good. Later releases may add fields at the end. */
struct syscomb_host {
	size_t size;
	/* Asks for a syscall, during syscomb_hook_init only. A hook that asks for none
	 * gets all. Returns 0, or -1 if it is too late or the number is out of range. */
	int (*want)(long number);
	/* memcpy that survives a bad pointer. Returns how many bytes it copied. */
	size_t (*copy)(void *to, const void *from, size_t length);
};

/* Optional. Called once in each program, before the program's own constructors.
 * Anything but 0 keeps the program from starting. */
SYSCOMB_EXPORT int syscomb_hook_init(const struct syscomb_host *host);

/* Makes a call, and returns what `*result` takes. */
static inline long syscomb_call(long number, const long args[6])
{
	register long r10 __asm__("r10") = args[3];
	register long r8 __asm__("r8") = args[4];
	register long r9 __asm__("r9") = args[5];
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#ifdef __cplusplus
}
#endif

#endif
