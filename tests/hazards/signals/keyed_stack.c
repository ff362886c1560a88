// A signal frame goes to a stack under a protection key, and the handler starts with that key closed.
// needs glibc: musl has no pkey_get
#include "../signals.h"

static int key;
static volatile unsigned rights_at_entry __asm__("rights_at_entry") __attribute__((used));
static volatile int handled;
static stack_t keyed;

// Opens all keys before it touches its stack.
void opening_handler(int, siginfo_t *, void *) __asm__("opening_handler");
__asm__(".pushsection .text\n opening_handler: mov %rdx, %r8\n xor %ecx, %ecx\n rdpkru\n"
        "mov %eax, rights_at_entry(%rip)\n xor %eax, %eax\n wrpkru\n mov %r8, %rdx\n"
        "jmp opened_handler\n .popsection");

__attribute__((used)) static void opened_handler(int signal, siginfo_t *info, void *context) {
    CHECK(runs_on(keyed) && rights_at_entry >> 2 * key & PKEY_DISABLE_ACCESS);
    if (signal == SIGSEGV)
        REGISTER(context, RIP)++;
    probe();
    handled++;
}

static void take_signals(int flags) {
    handle(SIGUSR1, opening_handler, flags, 0);
    handle(SIGSYS, opening_handler, flags, 0);
    handle(SIGSEGV, opening_handler, flags, 0);
    REPEAT {
        handled = 0;
        EQUAL(RAW(SYS_tgkill, getpid(), gettid(), turn % 2 ? SIGSYS : SIGUSR1), 0);
        __asm__ volatile("hlt" ::: "memory");
        EQUAL(handled, 2);
        EQUAL(pkey_get(key), 0);
    }
}

static void on_keyed_stack(void) {
    take_signals(0);
}

int main(void) {
    key = pkey_alloc(0, 0);
    skip_unless(key >= 0, "this machine has no protection keys");
    keyed = use_alternate_stack(32 * PAGE, 0);
    EQUAL(pkey_mprotect(keyed.ss_sp, keyed.ss_size, PROT_READ | PROT_WRITE, key), 0);
    take_signals(SA_ONSTACK);

    static ucontext_t here, there;
    EQUAL(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), 0);
    EQUAL(getcontext(&there), 0);
    there.uc_stack = keyed, there.uc_link = &here;
    makecontext(&there, on_keyed_stack, 0);
    EQUAL(swapcontext(&here, &there), 0);
}
