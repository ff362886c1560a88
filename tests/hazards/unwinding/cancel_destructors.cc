// Cancellation unwinds through a call, blocked or in mid-flight, and runs the
// destructors above it. Unlike C's cleanups, those need every frame described.
#include "../hazard.h"
#include <atomic>

static std::atomic<pid_t> victim;
static int destroyed;

struct Guard {
    ~Guard() {
        probe();
        destroyed++;
    }
};

static void spin() {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    victim = gettid();
    for (;;)
        getppid();
}

static void sleep_forever() {
    victim = gettid();
    pause();
}

static void *guarded(void *body) {
    Guard guard;
    reinterpret_cast<void (*)()>(body)();
    return nullptr;
}

int main() {
    for (int turn = 0; turn < scaled(100); turn++) {
        bool sleeps = turn % 2;
        victim = 0;
        getppid();
        pthread_t thread = start(guarded, reinterpret_cast<void *>(sleeps ? sleep_forever : spin));
        AWAIT(victim && (!sleeps || sleeps_in(victim, SYS_pause)));
        EQUAL(pthread_cancel(thread), 0);
        EQUAL(join(thread), PTHREAD_CANCELED);
        EQUAL(destroyed, turn + 1);
    }
}
