// Another process probes a running one. From Linux 6.18 a probe on a long nop makes a syscall too.
#include "uprobe.h"

long after_nop5(long) __asm__("after_nop5"), after_nop10(long) __asm__("after_nop10");
__asm__(".pushsection .text\n .p2align 4\n"
        "after_nop5: .byte 0x0f, 0x1f, 0x44, 0, 0\n lea 1(%rdi), %rax\n ret\n .p2align 4\n"
        "after_nop10: .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n lea 2(%rdi), %rax\n ret\n"
        ".popsection");

int main(void) {
    int go[2];
    char byte;
    EQUAL(pipe(go), 0);
    pid_t child = fork();
    if (!child) {
        EQUAL(close(go[1]), 0);
        if (read(go[0], &byte, 1) == 1) REPEAT {
            EQUAL(after_nop5(turn) + after_nop10(turn), 2 * turn + 3);
            probe();
        }
        _exit(0);
    }
    int counters[] = {attach(after_nop5, false, child), attach(after_nop5, true, child),
                      attach(after_nop10, false, child)};
    EQUAL(write(go[1], "", 1), 1);
    EQUAL(status_of(child), 0);
    // Older kernels refuse the longer nop for its prefix.
    for (int index = 0; index < COUNT(counters) - (counters[2] < 0); index++)
        EQUAL(hits(counters[index]), 4);
}
