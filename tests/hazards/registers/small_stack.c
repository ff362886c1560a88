// A call works with 512 bytes of stack left, as a goroutine may have, at any
// alignment, and writes nothing below them.
#include "../sites.h"

EVERY_KIND(sites, "", "");

long call_on_stack(const char *path, long mode, site *code, char *stack);
ASSEMBLE("call_on_stack: push %rbx\n mov %rsp, %rbx\n mov %rcx, %rsp\n call *%rdx\n"
         "mov %rbx, %rsp\n pop %rbx\n ret");

static char memory[8 * PAGE], untouched[7 * PAGE];

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        memset(memory, 0x5a, sizeof memory);
        memset(untouched, 0x5a, sizeof untouched);
        char *stack = memory + sizeof untouched + 512 + 8 + 3 * turn;
        check_kind(kind, call_on_stack(probe_path, 0700, sites[kind], stack));
        EQUAL(memcmp(memory, untouched, sizeof untouched), 0);
    }
}
