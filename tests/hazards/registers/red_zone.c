// All 128 bytes below the stack pointer survive a call.
#include "../sites.h"

#define COPY "mov $128, %ecx\n rep movsb\n"
#define FILL "mov %rdi, %r8\n mov %rsi, %r9\n mov %rdx, %rsi\n lea -128(%rsp), %rdi\n" COPY \
             "mov %r8, %rdi\n mov %r9, %rsi\n"
#define READ_BACK "lea -128(%rsp), %rsi\n lea 128(%rdx), %rdi\n" COPY

EVERY_KIND(sites, FILL, READ_BACK);

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        char before_and_after[256] = "";
        for (int at = 0; at < 128; at++)
            before_and_after[at] = at + turn + 1;
        check_kind(kind, sites[kind]((long)probe_path, 0700, (long)before_and_after));
        EQUAL(memcmp(before_and_after, before_and_after + 128, 128), 0);
    }
}
