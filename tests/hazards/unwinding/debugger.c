// gdb's backtrace of a blocked call reaches its callers, and the call carries on.
// unlearnable: gdb's calls vary from run to run
// needs glibc: musl has no unwind tables
#include "../hazard.h"
#include <sys/auxv.h>

// No loader tells gdb of the library in a static program. This is the manual's step for that.
#define NAME_THE_LIBRARY \
    "-ex \"$(sed -n 's/-.* 00000000 .* \\(.*libsyscomb.so\\)$/ \\1/;T;s/^/add-symbol-file -o 0x/p;q' /proc/$PPID/maps)\""

static int ends[2];

__attribute__((noinline)) static void blocked_here(void) {
    char byte;
    EQUAL(read(ends[0], &byte, 1), 1);
}

static void be_debugged(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    close(ends[1]);
    REPEAT blocked_here();
    probe();
    _exit(0);
}

int main(void) {
    static char command[512], output[65536];
    skip_unless(!system("command -v gdb >/dev/null"), "gdb is not installed");
    EQUAL(pipe2(ends, O_CLOEXEC), 0);
    EQUAL(write(ends[1], "abc", 3), 3);
    pid_t child = fork();
    if (!child)
        be_debugged();
    AWAIT(sleeps_in(child, SYS_read));
    snprintf(command, sizeof command, "gdb -nx -batch -iex 'set debuginfod enabled off' -p %d %s -ex bt 2>&1",
             child, getauxval(AT_BASE) ? "" : NAME_THE_LIBRARY);
    FILE *gdb = popen(command, "r");
    CHECK(fread(output, 1, sizeof output - 1, gdb) > 0);
    pclose(gdb);
    EQUAL(write(ends[1], "d", 1), 1);
    EQUAL(status_of(child), 0);
    skip_unless(!strstr(output, "ptrace: Operation not permitted"), "gdb may not attach here");
    fputs(output, stdout);
    fflush(stdout);
    CHECK(strstr(output, "blocked_here (") && strstr(output, " main ("));
}
