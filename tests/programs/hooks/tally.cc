// A hook as C++ would have it: a static object, a thread_local one, and exceptions.
// With FORWARDS it makes every call itself.
#include "../../../hook/include/syscomb.h"
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

static volatile bool is_destroyed;
static thread_local std::string last_call(100, ' ');

static struct Tally {
    std::mutex lock;
    std::map<long, long> counts;
    ~Tally()
    {
        is_destroyed = true;
        usleep(20000); // for another thread to come by
        std::printf("%ld write, %ld exit\n", counts[SYS_write], counts[SYS_exit_group]);
    }
} tally;

int syscomb_hook(long number, long args[6], long *result)
{
    if (is_destroyed)
        std::abort();
    try {
        throw std::runtime_error(std::to_string(number));
    } catch (const std::exception &error) {
        last_call = error.what();
        std::lock_guard<std::mutex> guard(tally.lock);
        tally.counts[std::stol(last_call)]++;
    }
#ifdef FORWARDS
    *result = syscomb_call(number, args);
    return SYSCOMB_ANSWER;
#else
    return SYSCOMB_PASS;
#endif
}
