// A site works when it spans two pages, and both keep their own protection.
#include "split.h"

SPLIT_SITES(4096);

int main(void) {
    for (int at = 0; at < COUNT(split); at++) {
        probe_at(split[at]);
        CHECK(mapped_as(split[at], "r-xp") && mapped_as((char *)split[at] + PAGE, "r-xp"));
    }
    char *pages = map(2 * PAGE, RWX);
    site *code = emit(pages + PAGE - 6, SYS_mkdir);
    EQUAL(mprotect(pages, PAGE, PROT_READ | PROT_EXEC), 0);
    probe_at(code);
    CHECK(mapped_as(pages, "r-xp") && mapped_as(pages + PAGE, "rwxp"));
}
