/* serve's .cold part jumps back to its second instruction, as GCC's often do. */
#include "../hazards/sites.h"

int serve(int retries);
ASSEMBLE(".p2align 4\n"
         DESCRIBED(serve, "sub $8, %rsp\n"
                          "1: mov $42, %eax\n test %edi, %edi\n jnz serve.cold\n add $8, %rsp\n ret")
         ".p2align 4\n"
         DESCRIBED(serve.cold, "dec %edi\n jmp 1b"));

int main(void)
{
    mkdir("before", 0755);
    EQUAL(serve(2), 42);
    mkdir("after", 0755);
}
