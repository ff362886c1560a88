/* Tries something in a child, so that the parent, which never leaves the first
 * state, can say what became of it. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define POINT __attribute__((noipa))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static volatile int visits;

POINT void serve(void) { visits += 1; }
POINT void drain(void) { visits += 2; }

static inline void require(long holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(99);
    }
}

/* Below 4 GiB, so that a 32-bit call can point into it. */
static inline void *shared_page(void)
{
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    require(page != MAP_FAILED, "mmap");
    return page;
}

static inline long raw(long number, const long args[6])
{
    register long fourth __asm__("r10") = args[3], fifth __asm__("r8") = args[4], sixth __asm__("r9") = args[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

#define RAW(number, ...) raw(number, (const long[6]){ __VA_ARGS__ })

/* "ok", the errno's name, or "killed". Returns once the child's own children have ended too. */
static inline const char *in_child(long (*attempt)(const void *), const void *data)
{
    static volatile long *result;
    int status;
    if (!result) {
        result = shared_page();
        require(!prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
    }
    *result = 0;
    pid_t child = fork();
    if (child == 0) {
        *result = attempt(data);
        _exit(0);
    }
    require(child > 0 && waitpid(child, &status, 0) == child, "fork");
    while (wait(NULL) > 0) {}
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGSYS ? "killed" : "crashed";
    return *result < 0 && *result > -4096 ? strerrorname_np(-*result) : "ok";
}
