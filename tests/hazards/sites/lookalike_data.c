// Bytes that look like a site, in an operand or in data beside the code, stay.
#include "../sites.h"

#define DATA "\xb8\x27\0\0\0\x0f\x05\xc3\x90\x90\x90\x90\x90\x90\x90\x90"

site with_operand, before_data;
extern const char data[16];
// The operand also hides what a backward search would take for a `mov`.
ASSEMBLE(DESCRIBED(with_operand, CROWD LOAD(SYS_getpid) "movabs $0x050fb8050f050f, %rdx\n"
                                 "syscall\n mov %rdx, %rax\n" CROWD "ret"));
ASSEMBLE(DESCRIBED(before_data, CROWD LOAD(SYS_mkdir) "syscall\n ret")
         "data: .byte 0xb8, 0x27, 0, 0, 0, 0x0f, 0x05, 0xc3\n .fill 8, 1, 0x90\n" CROWD);

// An operand that is also entered as code.
ASSEMBLE(DESCRIBED(overlapping, "movabs $0xc3050f00000053b8, %rax\n ret") PADDING);
long overlapping(void);

static void nothing(void) {}

int main(void) {
    REPEAT {
        EQUAL(with_operand(0, 0, 0), 0x050fb8050f050f);
        probe_at(before_data);
        // A fork is an occasion to rewrite sites ahead of their first call.
        EQUAL(in_child(nothing), 0);
        EQUAL(memcmp(data, DATA, sizeof data), 0);
        probe_at((site *)((char *)overlapping + 2));
        EQUAL(overlapping(), 0xc3050f00000053b8);
    }
}
