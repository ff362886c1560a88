/* Makes rdtsc fault, as a sandbox may, and then makes a directory. */
#include "../hazards/hazard.h"

int main(void)
{
    EQUAL(prctl(PR_SET_TSC, PR_TSC_SIGSEGV), 0);
    EQUAL(mkdir("a", 0755), 0);
}
