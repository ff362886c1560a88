// A 32-bit call works without a policy, and never slips past one. Its number
// for mkdir is the 64-bit number of getpid.
// unlearnable: a policy can't name a 32-bit call
#include "../hazard.h"

static char *path;

static void make_directory(void) {
    REPEAT {
        long result = 39;
        __asm__ volatile("int $0x80" : "+a"(result) : "b"(path), "c"(0700)
                         : "r8", "r9", "r10", "r11", "memory");
        check_probe(denied && result == -ENOSYS ? -EPERM : result);
    }
}

int main(void) {
    path = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    strcpy(path, PROBE);
    int status = in_child(make_directory);
    skip_unless(status != SIGSEGV, "this kernel has no 32-bit calls");
    EQUAL(status, 0);
}
