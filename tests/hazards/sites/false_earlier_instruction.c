// What lies just before a site is not always an instruction that can be moved:
// it may be data, or be entered past its prefix.
#include "../sites.h"

site after_data, after_prefix;
ASSEMBLE(DESCRIBED(after_data, CROWD LOAD(SYS_getpid) "jmp 1f\n"
                               "2: .byte 0xb9, 1, 2, 3, 4\n"
                               "1: syscall\n" CROWD "mov 2b(%rip), %eax\n ret"));
ASSEMBLE(DESCRIBED(after_prefix, CROWD "push $" TEXT(SYS_getpid) "\n pop %rax\n"
                                 "test %esi, %esi\n jz 1f\n lock\n"
                                 "1: addl $1, 8(%rdi)\n syscall\n" CROWD "ret"));

int main(void) {
    int counters[3] = {};
    REPEAT {
        EQUAL(after_data(0, 0, 0), 0x030201b9);
        EQUAL(after_prefix((long)counters, turn / 2, 0), getpid());
        EQUAL(counters[2], turn + 1);
    }
}
