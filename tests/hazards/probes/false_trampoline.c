// Code that looks like a probe's trampoline gets no other call past the policy.
// unlearnable: an older kernel shows the trampoline's call to seccomp
#include "../hazard.h"

static void mkdir_after_uprobe(void) {
    static const unsigned char code[] = {
        0x6a, SYS_mkdir,     // push $SYS_mkdir
        0xb8, 0x50, 1, 0, 0, // mov $336, %eax
        0x0f, 0x05,          // syscall
        0x58,                // pop %rax
        0x0f, 0x05,          // syscall
        0xc3,                // ret
    };
    char *page = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(page, code, sizeof code);
    REPEAT check_probe(((long (*)(const char *, long))page)(PROBE, 0700));
}

int main(void) {
    EQUAL(in_child(mkdir_after_uprobe), 0);
}
