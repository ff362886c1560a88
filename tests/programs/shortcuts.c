/* Makes calls that the gate decides itself, each beside near misses, and prints which were not denied.
 * The first round has the sites rewritten. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

static void note(long result) { putchar(result < 0 && errno == EPERM ? '-' : '+'); }

int main(void)
{
    struct sockaddr address = {};
    struct msghdr message = {};
    for (int round = 0; round < 3; round++) {
        note(setsockopt(-1, 6, 3, NULL, 0));
        note(setsockopt(-1, 6, 19, NULL, 0));
        note(setsockopt(-1, 6 + 256, 3, NULL, 0));
        note(setsockopt(-1, 6, 3 + 256, NULL, 0));
        note(setsockopt(-1, 3, 6, NULL, 0));
        note(send(-1, "", 0, MSG_NOSIGNAL));
        note(send(-1, "", 0, MSG_FASTOPEN));
        note(sendto(-1, "", 0, 0, &address, sizeof address));
        note(sendto(-1, "", 0, 0, (void *)(1L << 32), sizeof address));
        note(sendmsg(-1, &message, MSG_NOSIGNAL));
        note(sendmsg(-1, &message, MSG_FASTOPEN));
        note(sendmsg(-1, &message, MSG_FASTOPEN | MSG_NOSIGNAL));
        putchar('\n');
    }
    return 0;
}
