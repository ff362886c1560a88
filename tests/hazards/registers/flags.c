// Each arithmetic flag, and the direction flag, survives a call set or clear.
#include "../sites.h"

#define ALL 0xcd5

EVERY_KIND(sites, "push (%rdx)\n popf\n", "pushf\n pop (%rdx)\n cld\n");

int main(void) {
    const long patterns[] = {ALL, 0, 0x1, 0x4, 0x10, 0x40, 0x80, 0x400, 0x800, ALL};
    for (int kind = 0; kind < KINDS; kind++)
        for (int at = 0; at < COUNT(patterns); at++) {
            long flags = patterns[at];
            check_kind(kind, sites[kind]((long)probe_path, 0700, (long)&flags));
            EQUAL(flags & ALL, patterns[at]);
        }
}
