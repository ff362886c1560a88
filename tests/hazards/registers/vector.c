// All sixteen 256-bit registers survive a call.
#include "../sites.h"

#define EACH(line) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" line "\n.endr\n"

EVERY_KIND(sites, "", "");

unsigned char before[16 * 32], after[16 * 32];
long call_with_vectors(const char *path, long mode, site *code);
ASSEMBLE("call_with_vectors:\n" EACH("vmovdqu before + 32 * \\n(%rip), %ymm\\n")
         "call *%rdx\n" EACH("vmovdqu %ymm\\n, after + 32 * \\n(%rip)") "vzeroupper\n ret");

int main(void) {
    skip_unless(__builtin_cpu_supports("avx"), "this CPU has no AVX");
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        for (int at = 0; at < COUNT(before); at++)
            before[at] = rand();
        check_kind(kind, call_with_vectors(probe_path, 0700, sites[kind]));
        EQUAL(memcmp(before, after, sizeof before), 0);
    }
}
