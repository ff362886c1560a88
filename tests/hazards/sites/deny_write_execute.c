// Sites work once PR_SET_MDWE forbids making memory executable, also after exec.
#include "../sites.h"

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

SITES(sites, LOAD(SYS_mkdir), "");

static void *probe_all(void *unused) {
    for (int form = 0; form < FORMS; form++) {
        probe_at(sites[form]);
        CHECK(mapped_as(sites[form], "r-xp"));
    }
    return NULL;
}

int main(int argc, char **argv) {
    skip_unless(!prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0), "this kernel has no PR_SET_MDWE");
    probe_all(NULL);
    join(start(probe_all, NULL));
    if (argc == 1)
        EQUAL(execl(argv[0], argv[0], "again", NULL), 0);
}
