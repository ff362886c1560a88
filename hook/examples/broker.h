/* What the broker and its hook say to each other, over a sequenced-packet socket.
 *
 * A request is a path beneath the folder, with a new socket for the answer, so that
 * threads and processes never get each other's. An answer is an errno, or 0 and a file. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define SOCKET_VARIABLE "BROKER_SOCKET"
#define FOLDER_VARIABLE "BROKER_FOLDER"

union enclosure {
	struct cmsghdr header;
	char room[CMSG_LEN(sizeof(int))];
};

/* A negative `descriptor` is left out. */
static inline ssize_t send_with(int socket, void *bytes, size_t length, int descriptor, int flags)
{
	union enclosure enclosure = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	memcpy(CMSG_DATA(&enclosure.header), &descriptor, sizeof descriptor);
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, length},
		.msg_iovlen = 1,
		.msg_control = &enclosure,
		.msg_controllen = descriptor < 0 ? 0 : enclosure.header.cmsg_len,
	};
	ssize_t sent;
	while ((sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 && errno == EINTR)
		;
	return sent;
}

/* Takes one descriptor at most; the kernel closes any others. Without one, sets -1. */
static inline ssize_t receive_with(int socket, void *bytes, size_t room, int *descriptor, int flags)
{
	union enclosure enclosure;
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, room},
		.msg_iovlen = 1,
		.msg_control = &enclosure,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t length;
	while ((length = recvmsg(socket, &message, flags)) < 0 && errno == EINTR)
		;
	*descriptor = -1;
	if (length >= 0 && CMSG_FIRSTHDR(&message) && enclosure.header.cmsg_type == SCM_RIGHTS)
		memcpy(descriptor, CMSG_DATA(&enclosure.header), sizeof *descriptor);
	return length;
}
