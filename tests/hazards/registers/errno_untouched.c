// A raw call leaves errno alone, whatever an interposer does meanwhile.
#include "../sites.h"

EVERY_KIND(sites, "", "");

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        errno = EDOM;
        check_kind(kind, sites[kind]((long)probe_path, 0700, 0));
        EQUAL(errno, EDOM);
    }
}
