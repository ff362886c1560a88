// A SIGSYS sent to a thread just as it makes a call neither skips the call nor
// repeats it, even where the call's result equals its number.
#include "../signals.h"
#include "../sites.h"

SITES(writes, LOAD(SYS_write), "");

static _Atomic bool finished;

HANDLER(ignore) {}

static void *pester(void *target) {
    do
        EQUAL(RAW(SYS_tgkill, getpid(), target, SIGSYS), 0);
    while (!usleep(1) && !finished);
    return NULL;
}

int main(void) {
    int file = memfd_create("count", 0), calls = scaled(20000);
    handle(SIGSYS, ignore, SA_RESTART, 0);
    EQUAL(raise(SIGSYS), 0);
    pthread_t sender = start(pester, (void *)(long)getpid());
    for (int call = 0; call < calls; call++)
        for (int form = 0; form < FORMS; form++)
            EQUAL(writes[form](file, (long)"x", 1), 1);
    for (int call = 0; call < calls; call++)
        EQUAL(writes[UNDESCRIBED](file, (long)"x", 1), 1);
    finished = true;
    join(sender);
    EQUAL(lseek(file, 0, SEEK_CUR), calls * (FORMS + 1));
}
