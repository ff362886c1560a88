// An address that held a site may come to hold other code, or plain data.
#include "../sites.h"

static void nothing(void) {}

static void map_at(char *page, int protection) {
    EQUAL(munmap(page, PAGE), 0);
    EQUAL(mmap(page, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), page);
}

int main(void) {
    char *page = map(PAGE, RWX), data[EMITTED];
    emit(data, SYS_mkdir);
    REPEAT {
        map_at(page, RWX);
        // The last byte of the mapping ends the code: nothing may read beyond.
        probe_at(emit(page + PAGE - EMITTED, SYS_mkdir));
        map_at(page, PROT_READ | PROT_WRITE);
        memcpy(page + PAGE - EMITTED, data, EMITTED);
        EQUAL(in_child(nothing), 0);
        EQUAL(memcmp(page + PAGE - EMITTED, data, EMITTED), 0);
        CHECK(mapped_as(page, "rw-p"));
    }
}
