// Code that can't be read still makes calls, and stays as it was mapped.
#include "../sites.h"

int main(void) {
    char *page = map(PAGE, PROT_READ | PROT_WRITE);
    site *code = emit(page, SYS_mkdir);
    EQUAL(mprotect(page, PAGE, PROT_EXEC), 0);
    probe_at(code);
    CHECK(mapped_as(page, "--xp"));
}
