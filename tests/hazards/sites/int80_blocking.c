// A process that sleeps in a 32-bit call can be ended by SIGTERM.
// unlearnable: a policy can't name a 32-bit call
#include "../hazard.h"

enum { GETPID_32 = 20, PAUSE_32 = 29 };

static long int80(long number) {
    __asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
    return number;
}

static void try_a_call(void) {
    EQUAL(int80(GETPID_32) < 0, denied);
}

int main(void) {
    int status = in_child(try_a_call);
    skip_unless(status != SIGSEGV, "this kernel has no 32-bit calls");
    EQUAL(status, 0);

    pid_t child = fork();
    if (!child)
        _exit(int80(PAUSE_32) == -EINTR);
    if (!denied) {
        AWAIT(sleeps_in(child, PAUSE_32));
        EQUAL(kill(child, SIGTERM), 0);
    }
    EQUAL(status_of(child), denied ? 0 : SIGTERM);
}
