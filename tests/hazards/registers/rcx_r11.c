// After a call, rcx holds the address that follows the site and r11 the flags.
#include "../sites.h"

#define RECORD "1: mov %rcx, (%rdx)\n lea 1b(%rip), %rcx\n mov %rcx, 8(%rdx)\n" \
               "mov %r11, 16(%rdx)\n pushf\n pop 24(%rdx)\n"

EVERY_KIND(sites, "cmp %rsi, %rdi\n stc\n", RECORD);

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        struct { long rcx, next_instruction, r11, flags; } seen;
        check_kind(kind, sites[kind]((long)probe_path, 0700, (long)&seen));
        EQUAL(seen.rcx, seen.next_instruction);
        EQUAL(seen.r11, seen.flags);
    }
}
