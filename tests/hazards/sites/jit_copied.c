// Generated code may be copied or moved after it has run, as a collector does.
#include "../sites.h"

int main(void) {
    char *code = map(PAGE, RWX);
    probe_at(emit(code, SYS_mkdir));
    REPEAT {
        char *copy = memcpy(map(PAGE, RWX) + turn, code, EMITTED);
        probe_at((site *)copy);
        char *target = map(PAGE, PROT_NONE);
        EQUAL(mremap(code, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target), target);
        probe_at((site *)(code = target));
    }
}
