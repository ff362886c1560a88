// Shorthand for programs that handle signals.
#pragma once
#include "hazard.h"

#define BIT(signal) (1UL << ((signal) - 1))
#define REGISTER(context, name) ((ucontext_t *)(context))->uc_mcontext.gregs[REG_##name]
#define HANDLER(name) static void name(int signal, siginfo_t *info, void *context)
#define SA_RESTORER 0x04000000

struct kernel_action {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};

static inline sigset_t set_of(unsigned long bits) {
    sigset_t set = {{bits}};
    return set;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags,
                          unsigned long mask) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    action.sa_mask = set_of(mask);
    EQUAL(sigaction(signal, &action, NULL), 0);
}

static inline void *handler_of(int signal) {
    struct sigaction action;
    EQUAL(sigaction(signal, NULL, &action), 0);
    return (void *)action.sa_handler;
}

static inline void set_blocked(unsigned long bits) {
    EQUAL(RAW(SYS_rt_sigprocmask, SIG_SETMASK, &bits, NULL, 8), 0);
}

static inline unsigned long blocked(void) {
    unsigned long bits;
    EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &bits, 8), 0);
    return bits;
}

static inline unsigned long pending(void) {
    unsigned long bits;
    EQUAL(RAW(SYS_rt_sigpending, &bits, 8), 0);
    return bits;
}

static inline stack_t alternate_stack(void) {
    stack_t stack;
    EQUAL(sigaltstack(NULL, &stack), 0);
    return stack;
}

// Installs a new alternate stack, with a guard page below it.
static inline stack_t use_alternate_stack(size_t size, int flags) {
    stack_t stack = {map(PAGE + size, PROT_NONE) + PAGE, flags, size};
    EQUAL(mprotect(stack.ss_sp, size, PROT_READ | PROT_WRITE), 0);
    EQUAL(sigaltstack(&stack, NULL), 0);
    return stack;
}

static inline bool runs_on(stack_t stack) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.ss_sp < stack.ss_size;
}

// Sends SIGALRM at 2 kHz (200 Hz when emulated), or stops.
static inline void set_timer(bool running) {
    struct timeval period = {0, running ? 1000000 / scaled(2000) : 0};
    struct itimerval timer = {period, period};
    EQUAL(setitimer(ITIMER_REAL, &timer, NULL), 0);
}

static inline void *interrupter(void *number) {
    AWAIT(sleeps_in(getpid(), (long)number));
    EQUAL(tgkill(getpid(), getpid(), SIGUSR1), 0);
    return NULL;
}

// Starts a thread that sends SIGUSR1 once the main thread sleeps in that call.
static inline pthread_t interrupt(long number) {
    return start(interrupter, (void *)number);
}
