// A null pointer given to the kernel is still EFAULT.
#include "../hazard.h"

int main(void) {
    int ends[2];
    EQUAL(pipe(ends), 0);
    EQUAL(write(ends[1], "x", 1), 1);
    REPEAT {
        EQUAL(RAW(SYS_read, ends[0], NULL, 1), -EFAULT);
        EQUAL(RAW(SYS_write, ends[1], NULL, 1), -EFAULT);
        EQUAL(RAW(SYS_access, NULL, F_OK), -EFAULT);
        EQUAL(RAW(SYS_execve, NULL, NULL, NULL), -EFAULT);
        EQUAL(RAW(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8), -EFAULT);
    }
}
