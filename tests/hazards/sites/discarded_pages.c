// Sites work after MADV_DONTNEED has put back one page of the file's own code,
// which may undo one half of a rewrite.
#include "split.h"

SPLIT_SITES(4096);

int main(void) {
    for (int at = 0; at < COUNT(split); at++) REPEAT {
        probe_at(split[at]);
        char *page = (char *)((uintptr_t)split[at] & -PAGE) + turn % 2 * PAGE;
        EQUAL(madvise(page, PAGE, MADV_DONTNEED), 0);
    }
}
