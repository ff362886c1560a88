/* Preloaded under strace, marks the program's entry point with a harmless call:
 * `_start` does nothing before it calls __libc_start_main. */
#include <dlfcn.h>
#include <unistd.h>

typedef int start(void *, int, char **, void *, void *, void *, void *);

int __libc_start_main(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack)
{
    start *real = (start *)dlsym(RTLD_NEXT, "__libc_start_main");
    (void)access("/entry-point", F_OK);
    return real(entry, argc, argv, init, fini, loader_fini, stack);
}
