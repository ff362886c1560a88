// A site works when it, or the instruction before it, spans two cache lines.
#include "split.h"

SPLIT_SITES(64);

int main(void) {
    for (int at = 0; at < COUNT(split); at++)
        probe_at(split[at]);
}
