/* Prints the newest seccomp filter of a thread as the kernel has it, an instruction a line. Needs root. */
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    static struct sock_filter program[BPF_MAXINSNS];
    long tid = atoi(argv[1]), index = 0, length;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) || waitpid(tid, NULL, __WALL) < 0)
        return perror("ptrace"), 1;
    /* The kernel counts from the oldest. */
    while (ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index + 1, NULL) > 0)
        index++;
    if ((length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program)) < 0)
        return perror("PTRACE_SECCOMP_GET_FILTER"), 1;
    for (struct sock_filter *step = program; step < program + length; step++)
        printf("%u %u %u %u\n", step->code, step->jt, step->jf, step->k);
    return ptrace(PTRACE_DETACH, tid, 0, 0) != 0;
}
