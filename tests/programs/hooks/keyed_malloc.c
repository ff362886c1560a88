/* Like jemalloc, makes a key on its first call, which comes before the hook is loaded. */
#include <pthread.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);

static pthread_key_t key;

void *malloc(size_t size)
{
    static int has_key;
    if (!has_key++ && (pthread_key_create(&key, NULL) || pthread_setspecific(key, &key)))
        abort();
    return __libc_malloc(size);
}

__attribute__((destructor)) static void check_key(void)
{
    if (pthread_getspecific(key) != &key)
        abort();
}
