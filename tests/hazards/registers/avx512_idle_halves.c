// The registers that only AVX-512 has survive a call while the others' upper halves are clear, as
// libc's string functions leave them. Less is saved then.
#include "../sites.h"

#define HIGH(line) ".irp i,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" line "\n.endr\n"
#define MASKS(line) ".irp i,0,1,2,3,4,5,6,7\n" line "\n.endr\n"

EVERY_KIND(sites, "", "");

unsigned char before[16 * 64 + 8 * 8], after[sizeof before];
long call_with_vectors(const char *path, long mode, site *code);
ASSEMBLE("call_with_vectors:\n vzeroupper\n"
         HIGH("vmovdqu64 before + 64 * (\\i - 16)(%rip), %zmm\\i")
         MASKS("kmovq before + 1024 + 8 * \\i(%rip), %k\\i")
         "call *%rdx\n"
         HIGH("vmovdqu64 %zmm\\i, after + 64 * (\\i - 16)(%rip)")
         MASKS("kmovq %k\\i, after + 1024 + 8 * \\i(%rip)")
         "ret");

int main(void) {
    skip_unless(__builtin_cpu_supports("avx512bw"), "this CPU has no AVX-512");
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        for (int at = 0; at < COUNT(before); at++)
            before[at] = rand();
        check_kind(kind, call_with_vectors(probe_path, 0700, sites[kind]));
        EQUAL(memcmp(before, after, sizeof before), 0);
    }
}
