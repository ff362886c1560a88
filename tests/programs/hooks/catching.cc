// As a hook, throws at a write. As a program, writes and is ready to catch anything.
#include <stdexcept>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int syscomb_hook(long number, long args[6], long *result)
{
    if (number == SYS_write && (int)args[0] == -1)
        throw std::runtime_error("the hook's own trouble");
    return 0;
}

int main()
{
    try {
        return write(-1, "", 0);
    } catch (...) {
        _exit(0);
    }
}
