// All thirty-two 512-bit registers, and the mask registers, survive a call.
#include "../sites.h"

#define EACH(count, line) ".set n, 0\n .altmacro\n .macro one i\n" line "\n .endm\n" \
    ".rept " #count "\n one %n\n .set n, n + 1\n .endr\n .purgem one\n .noaltmacro\n"

EVERY_KIND(sites, "", "");

unsigned char before[32 * 64 + 8 * 2], after[sizeof before];
long call_with_vectors(const char *path, long mode, site *code);
ASSEMBLE("call_with_vectors:\n"
         EACH(32, "vmovdqu64 before + 64 * \\i(%rip), %zmm\\i")
         EACH(8, "kmovw before + 2048 + 2 * \\i(%rip), %k\\i")
         "call *%rdx\n"
         EACH(32, "vmovdqu64 %zmm\\i, after + 64 * \\i(%rip)")
         EACH(8, "kmovw %k\\i, after + 2048 + 2 * \\i(%rip)")
         "vzeroupper\n ret");

int main(void) {
    skip_unless(__builtin_cpu_supports("avx512f"), "this CPU has no AVX-512");
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        for (int at = 0; at < COUNT(before); at++)
            before[at] = rand();
        check_kind(kind, call_with_vectors(probe_path, 0700, sites[kind]));
        EQUAL(memcmp(before, after, sizeof before), 0);
    }
}
