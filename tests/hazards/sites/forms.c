// The forms that the other programs use really take the path under test.
// unlearnable: without mprotect, the sites are rewritten before main
#include "../sites.h"

SITES(sites, LOAD(SYS_mkdir), "");

static bool is_rewritten(site *code, size_t size) {
    char before[512];
    memcpy(before, code, size);
    probe_at(code);
    return memcmp(before, code, size);
}

int main(void) {
    bool rewrites = on_path("detour") || on_path("call_rax");
    size_t crowded_size = (char *)sites[UNDESCRIBED] - (char *)sites[CROWDED];
    EQUAL(is_rewritten(sites[PADDED], 14), rewrites);
    EQUAL(is_rewritten(sites[CROWDED], crowded_size), rewrites);
    CHECK(!is_rewritten(sites[UNDESCRIBED], crowded_size) || on_path("call_rax"));
    EQUAL(is_rewritten(emit(map(PAGE, RWX), SYS_mkdir), EMITTED), on_path("call_rax"));
    CHECK(mapped_as(sites[PADDED], "r-xp"));
}
