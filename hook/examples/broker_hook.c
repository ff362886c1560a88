/* Asks the broker for each file beneath its folder, and leaves all others to the policy.
 * A state needs socketpair, sendmsg, recvmsg and close for it, and no openat.
 *
 * Nothing here is trusted. Code that goes around the hook meets the kernel's filter. */
#include "../include/syscomb.h"
#include "broker.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct syscomb_host *host;
static int requests;
static char *folder;

int syscomb_hook_init(const struct syscomb_host *given)
{
	const char *socket = getenv(SOCKET_VARIABLE), *name = getenv(FOLDER_VARIABLE);
	if (!socket || !name || !(folder = strdup(strcmp(name, "/") ? name : ""))) {
		fputs("broker_hook: start the command through the broker\n", stderr);
		return 1;
	}
	requests = atoi(socket);
	host = given;
	return host->want(SYS_openat);
}

static long ask(char *path, int flags)
{
	int answers[2], file = -1, error = EIO;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, answers))
		return -errno;
	ssize_t sent = send_with(requests, path, strlen(path) + 1, answers[1], 0);
	close(answers[1]);
	if (sent > 0)
		receive_with(answers[0], &error, sizeof error, &file, flags & O_CLOEXEC ? MSG_CMSG_CLOEXEC : 0);
	close(answers[0]);
	return file >= 0 ? file : error ? -error : -EMFILE;
}

int syscomb_hook(long number, long args[6], long *result)
{
	char path[PATH_MAX];
	size_t length = host->copy(path, (const char *)args[1], sizeof path), start = strlen(folder);
	if (!memchr(path, 0, length) || strncmp(path, folder, start) || path[start] != '/')
		return SYSCOMB_PASS;
	int flags = args[2];
	if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
		*result = -EACCES;
	else
		*result = ask(path + start + strspn(path + start, "/"), flags);
	return SYSCOMB_ANSWER;
}
