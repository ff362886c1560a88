// The auxiliary vector lies just past the environment, where runtimes look for
// it, and the program still knows itself by its own name.
#include "again.h"
#include <elf.h>
#include <sys/auxv.h>

static void check_identity(char *self) {
    char **end = environ, name[16];
    while (*end)
        end++;
    int found = 0;
    for (Elf64_auxv_t *entry = (void *)(end + 1); entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PAGESZ || entry->a_type == AT_RANDOM || entry->a_type == AT_ENTRY)
            found += entry->a_un.a_val == getauxval(entry->a_type);
    EQUAL(found, 3);
    extern char _start[];
    EQUAL(getauxval(AT_ENTRY), _start);
    EQUAL(strcmp((char *)getauxval(AT_EXECFN), self), 0);
    EQUAL(strcmp(realpath("/proc/self/exe", NULL), realpath(self, NULL)), 0);
    EQUAL(prctl(PR_GET_NAME, name), 0);
    EQUAL(strncmp(name, basename(self), 15), 0);
}

int main(int argc, char **argv) {
    check_identity(argv[0]);
    if (!is_again(argc, argv))
        EQUAL(execv(argv[0], AGAIN(argv)), 0);
}
