// Writable code stays writable, whether it was generated or loaded from a file.
#include "../sites.h"

SITES(sites, LOAD(SYS_mkdir), "");

int main(void) {
    char *generated = map(PAGE, RWX);
    probe_at(emit(generated, SYS_mkdir));
    CHECK(mapped_as(generated, "rwxp"));

    char *text = (char *)((uintptr_t)sites[PADDED] & -PAGE);
    EQUAL(mprotect(text, (char *)sites[UNDESCRIBED] + 1 - text, RWX), 0);
    for (int form = 0; form < FORMS; form++) {
        probe_at(sites[form]);
        CHECK(mapped_as(sites[form], "rwxp"));
    }
}
