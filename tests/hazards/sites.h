// Hand-written sites, in each form that the rewriter treats differently.
#pragma once
#include "hazard.h"

typedef long site(long first, long second, long third);

enum { PADDED, CROWDED, UNDESCRIBED, FORMS };

#define TEXT(value) TEXT_(value)
#define TEXT_(value) #value
#define LOAD(number) "mov $" TEXT(number) ", %eax\n"
// Live code that changes nothing, and is longer than a short jump reaches.
#define CROWD ".rept 48\n not %r11\n .endr\n"
#define SPACER "not %r11\n not %r11\n"
#define ASSEMBLE(text) __asm__(".pushsection .text\n" text "\n.popsection")
#define DESCRIBED(name, body)                                                       \
    ".type " #name ", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc\n" \
    ".size " #name ", . - " #name "\n"
// Dead space, as a linker leaves it between two functions.
#define PADDING ".nops 15\n .p2align 4\n .cfi_startproc\n ud2\n .cfi_endproc\n"

// Defines name[FORMS], functions that run `before`, a syscall, then `after`:
// with padding nearby; with none, but `before` directly ahead of the syscall;
// and with no unwind information to prove their boundaries by.
#define SITES(name, before, after)                                                          \
    site name##_padded, name##_crowded, name##_undescribed;                                 \
    ASSEMBLE(".p2align 4\n"                                                                 \
             DESCRIBED(name##_padded, before SPACER "syscall\n" after "ret") PADDING        \
             DESCRIBED(name##_crowded, CROWD before "syscall\n" after CROWD "ret")          \
             #name "_undescribed:\n" CROWD before SPACER "syscall\n" after CROWD "ret");    \
    site *const name[FORMS] = {name##_padded, name##_crowded, name##_undescribed}

// Defines name[KINDS]: every form of a call that passes straight through, of
// one that may be denied, and of one that an interposer has to emulate. All of
// them can be given the arguments of a probe.
#define KINDS (3 * FORMS)
#define EVERY_KIND(name, before, after)                                                     \
    SITES(name##_plain, before LOAD(SYS_getpid), after);                                    \
    SITES(name##_probe, before LOAD(SYS_mkdir), after);                                     \
    SITES(name##_emulated, before LOAD(SYS_sigaltstack), after);                            \
    site *const name[KINDS] = {FORMS_OF(name##_plain), FORMS_OF(name##_probe),              \
                               FORMS_OF(name##_emulated)}
#define FORMS_OF(name) name##_padded, name##_crowded, name##_undescribed

// A probe's path that also reads as a stack_t, whose flags are not valid.
static const char probe_path[sizeof(stack_t)] = PROBE "\0\0\0\x7f";

// Judges the result of name[kind](probe_path, 0700, ...).
static inline void check_kind(int kind, long result) {
    if (kind / FORMS == 1)
        check_probe(result);
    else
        EQUAL(result, kind < FORMS ? getpid() : -EINVAL);
}

static inline void probe_at(site *code) {
    REPEAT check_probe(code((long)PROBE, 0700, 0));
}

#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define EMITTED 8

// Writes `mov $number, %eax; syscall; ret`, as a JIT compiler would.
static inline site *emit(char *at, int number) {
    memcpy(at, "\xb8....\x0f\x05\xc3", EMITTED);
    memcpy(at + 1, &number, 4);
    return (site *)at;
}

// The permissions of the mapping at `address`, such as "r-xp".
static inline bool mapped_as(const void *address, const char *wanted) {
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t from = 0, to = 0;
    char permissions[5] = "";
    while ((uintptr_t)address - from >= to - from)
        EQUAL(fscanf(maps, "%lx-%lx %4s%*[^\n]", &from, &to, permissions), 3);
    fclose(maps);
    return !strcmp(permissions, wanted);
}
