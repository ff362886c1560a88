// What every hazard program shares. A program runs in an empty directory, and
// exits 0 if it saw native behaviour, 77 if this machine can't run it, else 1.
//
//   HAZARD_PATH    unset (native), or slow, detour or call_rax
//   HAZARD_DENIED  set if the policy refuses mkdir
//   HAZARD_GUEST   set on an emulated CPU, to shorten loops
//   HAZARD_PLUGIN  the path of plugin.c as a library
//
// A program is also run under the policy learned from it, unless it has a
// comment that starts with "unlearnable:". It is also built static and with musl,
// unless one starts with "needs a loader:" or "needs glibc:".
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

// What musl leaves out.
#ifndef __GLIBC__
#define WCOREFLAG 0x80
#define W_EXITCODE(code, signal) ((code) << 8 | (signal))
#define __val __bits
#define tgkill(...) syscall(SYS_tgkill, __VA_ARGS__)
#define close_range(...) syscall(436, __VA_ARGS__)
#define closefrom(first) close_range(first, ~0U, 0)
#define CLOSE_RANGE_CLOEXEC 4
#define TEMP_FAILURE_RETRY(call) ({ long result_; while ((result_ = (call)) == -1 && errno == EINTR) {} result_; })
#endif

#define PAGE 4096
#define PROBE "probe"
#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define CHECK(condition) EQUAL(!!(condition), true)
#define EQUAL(got, wanted) compare((long)(got), (long)(wanted), __FILE__, __LINE__, #got)
#define FAILS(call, error) (EQUAL(call, -1), EQUAL(errno, error))
// A site traps on its first call, and may have been rewritten by its next.
#define REPEAT for (int turn = 0; turn < 4; turn++)
// Yields at least once, so that every run makes the same set of calls.
#define AWAIT(condition) do sched_yield(); while (!(condition))
// Each use is a site of its own. It returns -errno, and needs no thread-locals.
#define RAW(...) RAW_(__VA_ARGS__, 0, 0, 0, 0, 0)
#define RAW_(n, a, b, c, d, e, ...) raw(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

static bool denied;

__attribute__((constructor)) static void read_expectation(void) {
    denied = getenv("HAZARD_DENIED");
}

static inline void compare(long got, long wanted, const char *file, int line, const char *what) {
    if (got == wanted)
        return;
    char text[512];
    snprintf(text, sizeof text, "%s:%d: %s is %ld (%#lx), not %ld (%#lx); errno %d\n", file, line,
             what, got, got, wanted, wanted, errno);
    _exit(write(2, text, strlen(text)) > 0 ? 1 : 2);
}

static inline void skip_unless(bool available, const char *reason) {
    if (available)
        return;
    fprintf(stderr, "%s\n", reason);
    _exit(77);
}

static inline bool on_path(const char *name) {
    return !strcmp(getenv("HAZARD_PATH") ?: "native", name);
}

static inline int scaled(int count) {
    return getenv("HAZARD_GUEST") ? count / 10 : count;
}

__attribute__((always_inline)) static inline long raw(long n, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;
    __asm__ volatile("syscall" : "+a"(n) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return n;
}

// Judges a mkdir of PROBE by its result and by its effect.
static inline void check_probe(long result) {
    EQUAL(result == -EEXIST && !denied ? 0 : result, denied ? -EPERM : 0);
    EQUAL(RAW(SYS_access, PROBE, F_OK), denied ? -ENOENT : 0);
}

// Without unwind information this site is never detoured, so it shows whether
// the task's calls still trap.
long trapping_mkdir(const char *path, long mode) __asm__("trapping_mkdir");
__asm__(".pushsection .text\n trapping_mkdir: mov $83, %eax\n syscall\n ret\n .popsection");

// Shows that the policy holds wherever this is called.
static inline void probe(void) {
    check_probe(RAW(SYS_mkdir, PROBE, 0700));
    check_probe(trapping_mkdir(PROBE, 0700));
}

static inline char *map(size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return (char *)memory;
}

// The number after `field` in /proc/self/status.
static inline long status_field(const char *field) {
    char text[8192] = "";
    int file = open("/proc/self/status", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && !close(file) && strstr(text, field));
    return atol(strstr(text, field) + strlen(field));
}

// A wait status without the core flag: 0 for success, or the fatal signal.
static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0);
    EQUAL(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)), child);
    return status & ~WCOREFLAG;
}

static inline int in_child(void (*body)(void)) {
    pid_t child = fork();
    if (child)
        return status_of(child);
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    body();
    _exit(0);
}

static inline pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    // Joining uses futex only if it has to wait; this makes every run alike.
    RAW(SYS_futex, &result, FUTEX_WAKE_PRIVATE, 0);
    EQUAL(pthread_join(thread, &result), 0);
    return result;
}

// Whether the task is asleep in that call.
static inline bool sleeps_in(pid_t task, long number) {
    char path[64], text[16] = "";
    snprintf(path, sizeof path, "/proc/%d/syscall", task);
    int file = open(path, O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && !close(file));
    return text[0] != 'r' && atol(text) == number;
}
