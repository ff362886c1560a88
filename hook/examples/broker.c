/* A broker: opens the files beneath one folder for a program that may open none.
 *
 *     cc -D_GNU_SOURCE -o broker broker.c
 *     cc -shared -fPIC -o broker_hook.so broker_hook.c
 *     ./broker /srv/www syscomb run --policy app.json --hook ./broker_hook.so -- app
 *
 * The command replaces this process. The broker, which runs outside the policy and trusts
 * nothing that it is sent, lives until the last of the command's processes is gone. */
#include "broker.h"
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only regular files, for reading: a directory would be a way out for other calls. */
static int open_beneath(int folder, const char *path)
{
	struct open_how how = {
		.flags = O_RDONLY | O_NOCTTY | O_NONBLOCK,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
	};
	/* A rename anywhere on the machine makes the kernel doubt a "..". */
	int file, attempts = 100;
	while ((file = syscall(SYS_openat2, folder, path, &how, sizeof how)) < 0 && errno == EAGAIN && --attempts)
		;
	if (file < 0)
		return errno == EXDEV ? -EACCES : -errno;
	struct stat status;
	if (fstat(file, &status) || !S_ISREG(status.st_mode) || fcntl(file, F_SETFL, 0)) {
		close(file);
		return -EACCES;
	}
	return file;
}

static void serve(int requests, int folder)
{
	char path[PATH_MAX + 1];
	struct pollfd hangup = {.fd = requests, .events = POLLRDHUP};
	for (;;) {
		int answers;
		ssize_t length = receive_with(requests, path, PATH_MAX, &answers, 0);
		if (length <= 0 && poll(&hangup, 1, 0))
			return;
		if (answers < 0)
			continue;
		path[length] = 0;
		int file = open_beneath(folder, path), error = file < 0 ? -file : 0;
		/* A client that does not listen must not hold up the others. */
		send_with(answers, &error, sizeof error, file, MSG_DONTWAIT);
		close(answers);
		if (file >= 0)
			close(file);
	}
}

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(125);
	}
}

int main(int count, char **arguments)
{
	if (count < 3) {
		fputs("usage: broker FOLDER COMMAND...\n", stderr);
		return 125;
	}
	char *name = realpath(arguments[1], NULL), number[16];
	require(name != NULL, arguments[1]);
	int folder = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC), ends[2];
	require(folder >= 0, name);
	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), "socketpair");

	/* A grandchild in a session of its own: no wait or Ctrl-C of the command's meets it. */
	pid_t child = fork();
	require(child >= 0, "fork");
	if (child == 0) {
		require(setsid() >= 0 && !prctl(PR_SET_DUMPABLE, 0), "setsid");
		if (fork() == 0) {
			close(ends[1]);
			serve(ends[0], folder);
		}
		_exit(0);
	}
	waitpid(child, NULL, 0);
	close(ends[0]);
	snprintf(number, sizeof number, "%d", ends[1]);
	require(!setenv(SOCKET_VARIABLE, number, 1) && !setenv(FOLDER_VARIABLE, name, 1), "setenv");
	execvp(arguments[2], arguments + 2);
	perror(arguments[2]);
	return 127;
}
