// An instruction before the site still does its work when it depends on where
// it is, or on the stack pointer.
#include "../sites.h"

SITES(loads, "mov number(%rip), %eax\n", "");
SITES(points, LOAD(SYS_mkdir) "lea path(%rip), %rdi\n", "");
SITES(calls, "call load_number\n", "");
SITES(reads_stack, "movl $83, -8(%rsp)\n {disp32} mov -8(%rsp), %eax\n", "");
ASSEMBLE(DESCRIBED(load_number, LOAD(SYS_mkdir) "ret"));

int number;
char path[] = PROBE;

int main(void) {
    for (int form = 0; form < FORMS; form++) REPEAT {
        number = SYS_getpid;
        EQUAL(loads[form](0, 0, 0), getpid());
        number = SYS_mkdir;
        probe_at(loads[form]);
        check_probe(points[form](0, 0700, 0));
        probe_at(calls[form]);
        probe_at(reads_stack[form]);
    }
}
