// No-ops that execution falls through, or jumps into, are not dead padding.
#include "../sites.h"

site falls_through, jumps_in;
ASSEMBLE(DESCRIBED(falls_through, CROWD LOAD(SYS_getpid) "syscall\n .nops 16\n inc %rax")
         ".nops 16\n" DESCRIBED(carries_on, "inc %rax\n" CROWD "ret"));
ASSEMBLE(DESCRIBED(jumps_in, CROWD LOAD(SYS_getpid) "syscall\n jmp 1f\n ret\n"
                             "1: .nops 16\n inc %rax\n" CROWD "ret"));

int main(void) {
    REPEAT {
        EQUAL(falls_through(0, 0, 0), getpid() + 2);
        EQUAL(jumps_in(0, 0, 0), getpid() + 1);
    }
}
