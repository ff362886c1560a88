/* Runs its arguments as systemd's MemoryDenyWriteExecute would, or exits 77. */
#include "../hazards/hazard.h"

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

int main(int argc, char **argv)
{
    skip_unless(!prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0), "this kernel has no PR_SET_MDWE");
    EQUAL(execv(argv[1], argv + 1), 0);
}
