// setuid reaches every thread, by a signal that libc keeps for itself.
#include "../signals.h"

static int ends[2];
static uid_t wanted;

static void *wait_for_change(void *unused) {
    char byte;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    EQUAL(read(ends[0], &byte, 1), 1);
    EQUAL(RAW(SYS_geteuid), wanted);
    probe();
    return NULL;
}

int main(void) {
    // An ordinary user can only set the uid that it has, which signals all the same.
    wanted = getuid() ?: 65534;
    pthread_t threads[4];
    EQUAL(chmod(".", 0777), 0);
    EQUAL(pipe(ends), 0);
    REPEAT threads[turn] = start(wait_for_change, NULL);
    REPEAT EQUAL(setuid(wanted), 0);
    EQUAL(write(ends[1], "four", 4), 4);
    REPEAT join(threads[turn]);
}
