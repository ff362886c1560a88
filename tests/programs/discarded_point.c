/* Protects and then discards the page that holds serve, before calling it. */
#include "../hazards/hazard.h"

static volatile int visits;

__attribute__((noipa)) void serve(void) { visits++; }

int main(void)
{
    void *page = (void *)((uintptr_t)serve & -PAGE);
    EQUAL(mprotect(page, PAGE, PROT_READ | PROT_EXEC), 0);
    EQUAL(madvise(page, PAGE, MADV_DONTNEED), 0);
    mkdir("before", 0755);
    serve();
    mkdir("after", 0755);
}
