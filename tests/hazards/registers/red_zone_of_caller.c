// The red zone survives even when nothing near the site reads it: here the code
// that does is reached by an indirect jump, and goes through another register.
#include "../sites.h"

#define STORE "lea -8(%rsp), %r8\n mov %rdx, (%r8)\n lea read_back(%rip), %r9\n"

EVERY_KIND(sites, STORE, "jmp *%r9\n");
ASSEMBLE(DESCRIBED(read_back, "mov (%r8), %rcx\n mov %rcx, seen(%rip)\n ret"));

volatile long seen;

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        check_kind(kind, sites[kind]((long)probe_path, 0700, 0x1234 + turn));
        EQUAL(seen, 0x1234 + turn);
    }
}
