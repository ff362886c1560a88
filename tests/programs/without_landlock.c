/* Runs its arguments under a filter that kills for each of Landlock's calls, as some units have. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_ABS, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JGE, SYS_landlock_create_ruleset, 0, 2),
                                    BPF_JUMP(BPF_JMP | BPF_JGT, SYS_landlock_restrict_self, 1, 0),
                                    BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
    struct sock_fprog program = { sizeof filter / sizeof *filter, filter };
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        execv(argv[1], argv + 1);
    return 99;
}
