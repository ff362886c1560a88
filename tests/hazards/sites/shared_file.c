// Running code from a MAP_SHARED mapping never changes its file.
#include "../sites.h"

int main(void) {
    char code[EMITTED], after[EMITTED];
    emit(code, SYS_mkdir);
    const int protections[] = {RWX, PROT_READ | PROT_EXEC};
    for (int at = 0; at < COUNT(protections); at++) {
        int file = memfd_create("code", 0);
        EQUAL(write(file, code, EMITTED), EMITTED);
        void *mapped = mmap(NULL, PAGE, protections[at], MAP_SHARED, file, 0);
        CHECK(mapped != MAP_FAILED);
        probe_at(mapped);
        EQUAL(pread(file, after, EMITTED, 0), EMITTED);
        EQUAL(memcmp(code, after, EMITTED), 0);
    }
}
