// Numbers that no kernel knows give ENOSYS, from a site that is already in use.
#include "../sites.h"

SITES(sites, "{disp32} lea 0(%rdx), %rax\n", "");

int main(void) {
    // Among them are addresses that are unmapped, mapped and not canonical.
    void *mapped = (void *)0x20000000;
    EQUAL(mmap(mapped, PAGE, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), mapped);
    const long numbers[] = {-1, 400, 511, 512, 600, PAGE - 1, PAGE, 10000, INT32_MIN,
                            (long)mapped, 1L << 62 | 600};
    for (int form = 0; form < FORMS; form++) REPEAT {
        EQUAL(sites[form](0, 0, SYS_getpid), getpid());
        // Code with no unwind information has only `call *%rax`, which would run what is mapped.
        bool calls_its_number = form == UNDESCRIBED && on_path("call_rax");
        for (int at = 0; at < COUNT(numbers); at++)
            if (!calls_its_number || numbers[at] != (long)mapped)
                EQUAL(sites[form](0, 0, numbers[at]), -ENOSYS);
    }
    REPEAT {
        EQUAL(syscall(SYS_getpid), getpid());
        FAILS(syscall(-1), ENOSYS);
        FAILS(syscall(10000), ENOSYS);
    }
}
