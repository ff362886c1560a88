// The program's own `call *%rax` through a null pointer faults, though its
// bytes are those of a rewritten site. As a syscall it would be a read.
#include "../sites.h"

site own_call;
ASSEMBLE(DESCRIBED(own_call, LOAD(0) "call *%rax\n ret"));

static void call_null(void) {
    own_call(-1, 0, 0);
}

int main(void) {
    REPEAT {
        probe();
        EQUAL(in_child(call_null), SIGSEGV);
    }
}
