// Sites work in code whose protection mseal has frozen.
#include "../sites.h"

enum { MSEAL = 462 };

SITES(sites, LOAD(SYS_mkdir), "");

int main(void) {
    char *page = map(PAGE, PROT_READ | PROT_WRITE);
    site *generated = emit(page, SYS_mkdir);
    EQUAL(mprotect(page, PAGE, PROT_READ | PROT_EXEC), 0);
    skip_unless(RAW(MSEAL, page, PAGE) == 0, "this kernel has no mseal");
    probe_at(generated);

    char *text = (char *)((uintptr_t)sites[PADDED] & -PAGE);
    EQUAL(RAW(MSEAL, text, (char *)sites[UNDESCRIBED] + 1 - text), 0);
    for (int form = 0; form < FORMS; form++)
        probe_at(sites[form]);
    CHECK(mapped_as(text, "r-xp") && mapped_as(page, "r-xp"));
}
