// Dropping root before an exec sheds no policy.
#include "again.h"

int main(int argc, char **argv) {
    if (is_again(argc, argv))
        return 0;
    skip_unless(getuid() == 0, "only root can drop its uid");
    int self = open(argv[0], O_RDONLY | O_CLOEXEC);
    EQUAL(chmod(".", 0777), 0);
    CHECK(!setgid(65534) && !setuid(65534));
    EQUAL(fexecve(self, AGAIN(argv), environ), 0);
}
