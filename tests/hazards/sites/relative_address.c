// An address that is taken from rip just before a site is the same when a thunk
// takes it, and so is the call after a nop that aligns a loop.
#include "../sites.h"

char directory[PAGE];

#define RELATIVE LOAD(SYS_getcwd) "lea directory(%rip), %rdi\n"
// getpid, in the shape of the loop in which a glibc thread exits.
#define ALIGNED "mov $39, %edx\n xchg %ax, %ax\n xor %edi, %edi\n mov %edx, %eax\n"

SITES(relative, RELATIVE, "");
SITES(aligned, ALIGNED, "");

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        directory[0] = 0;
        CHECK(relative[form](0, PAGE, 0) > 0);
        EQUAL(directory[0], '/');
        EQUAL(aligned[form](0, 0, 0), getpid());
    }
}
