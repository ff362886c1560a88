// A call changes rax, rcx and r11, and no other general register.
#include "../sites.h"

#define EACH(line) ".set at, 0\n .irp name, rdi, rsi, rdx, rbx, rbp, r8, r9, r10, r12, r13, r14, r15\n" \
                   line "\n .set at, at + 8\n .endr\n"

EVERY_KIND(sites, "", "");

long before[12] = {(long)probe_path, 0700}, after[12], saved[12];
long call_with_registers(site *code);
ASSEMBLE("call_with_registers: mov %rdi, %rax\n"
         EACH("mov %\\name, saved + at(%rip)\n mov before + at(%rip), %\\name")
         "call *%rax\n"
         EACH("mov %\\name, after + at(%rip)\n mov saved + at(%rip), %\\name")
         "ret");

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        for (int at = 2; at < 12; at++)
            before[at] = 0x0101010101010101 * at + turn;
        check_kind(kind, call_with_registers(sites[kind]));
        for (int at = 0; at < 12; at++)
            EQUAL(after[at], before[at]);
    }
}
