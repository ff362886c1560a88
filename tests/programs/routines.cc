// Starts threads in the way that its argument names.
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <thread>
#include <utility>

static void start_and_join(void *(*routine)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, nullptr, routine, nullptr) || pthread_join(thread, nullptr))
        abort();
}

static void *make_directory(void *) { return mkdir("directory", 0755) ? &errno : nullptr; }
static void *make_link(void *) { return symlink("nowhere", "link") ? &errno : nullptr; }
static void *(*volatile unseen_by_the_compiler)(void *) = make_directory;

template <int number> static void *numbered(void *) { return (void *)(long)(number + getppid()); }

template <int... numbers> static void start_each(std::integer_sequence<int, numbers...>)
{
    (start_and_join(numbered<numbers>), ...);
}

// One byte, with another function right behind it.
extern "C" void *tiny(void *);
__asm__(".text\n.globl tiny\n.type tiny, @function\n"
        "tiny: .cfi_startproc\nret\n.cfi_endproc\n.size tiny, 1\n"
        "neighbour: .cfi_startproc\nxor %eax, %eax\nret\n.cfi_endproc\n");

extern "C" void plugin_serve() { start_and_join(make_link); }

#ifdef EARLY
__attribute__((constructor)) static void before_the_start() { start_and_join(make_link); }
#endif

int main(int, char **argv)
{
    std::string way = argv[1];
    if (way == "plain") {
        start_and_join(make_directory);
        start_and_join(make_link);
    } else if (way == "std") {
        std::thread([] { mkdir("directory", 0755); }).join();
        std::thread([] { (void)!symlink("nowhere", "link"); }).join();
    } else if (way == "pointer") {
        start_and_join(make_directory);
        unseen_by_the_compiler(nullptr);
    } else if (way == "tiny") {
        start_and_join(tiny);
    } else if (way == "many") {
        start_each(std::make_integer_sequence<int, 300>());
    } else {
        abort();
    }
    return mkfifo("pipe", 0644);
}
