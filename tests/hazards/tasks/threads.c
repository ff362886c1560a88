// A thread is under the policy from its first call to its last destructor. It
// inherits the mask, and neither the alternate stack nor pending signals.
#include "../signals.h"

static const unsigned long mask = BIT(SIGSYS) | BIT(SIGUSR1);
static pthread_key_t key;

static void at_exit(void *unused) {
    probe();
}

static void *nest(void *depth) {
    probe();
    EQUAL(blocked(), mask);
    EQUAL(pending(), 0);
    EQUAL(alternate_stack().ss_flags, SS_DISABLE);
    EQUAL(pthread_setspecific(key, &key), 0);
    return (long)depth < 3 ? join(start(nest, (char *)depth + 1)) : depth;
}

int main(void) {
    EQUAL(pthread_key_create(&key, at_exit), 0);
    use_alternate_stack(16 * PAGE, 0);
    set_blocked(mask);
    EQUAL(raise(SIGSYS), 0);
    REPEAT EQUAL(join(start(nest, NULL)), 3);
}
