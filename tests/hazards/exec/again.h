// Programs that execute themselves, perhaps without their environment.
#include "../signals.h"

// The arguments of the next program, which tell it what its probes should see.
#define AGAIN(argv) (char *[]){argv[0], denied ? "denied" : "allowed", NULL}

// Whether this is the next program. It is probed if so.
static inline bool is_again(int argc, char **argv) {
    if (argc == 1)
        return false;
    denied = !strcmp(argv[1], "denied");
    REPEAT probe();
    return true;
}
