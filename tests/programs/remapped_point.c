/* Loads the page of serve anew in the way that its argument names, as remappers for huge pages
 * do, and calls serve between two mkdirs. "entry" does it to the entry point, in a constructor.
 * "interrupted" only sets its protection, also from a handler. */
#include "../hazards/hazard.h"
#include <sys/time.h>

#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

extern char __executable_start[], _start[];

void serve(void);
__asm__(".text\n.balign 4096\n.globl serve\n.type serve, @function\n"
        "serve: .cfi_startproc\n"
        "    mov $1, %eax\n"
        "    ret\n"
        ".cfi_endproc\n.size serve, . - serve\n.balign 4096\n");

static int file;

static void map_file(char *page)
{
    EQUAL(mmap(page, PAGE, CODE, MAP_PRIVATE | MAP_FIXED, file, page - __executable_start), page);
}

static void read_file(char *page, char *into)
{
    EQUAL(pread(file, into, PAGE, page - __executable_start), PAGE);
}

__attribute__((constructor)) static void open_file(int count, char **arguments)
{
    file = open(arguments[0], O_RDONLY);
}

static void before_entry(int count, char **arguments, char **environment)
{
    if (!strcmp(arguments[1], "entry")) {
        open_file(count, arguments);
        map_file((char *)((uintptr_t)_start & -PAGE));
    }
}

__attribute__((section(".preinit_array"), used)) static void (*early)(int, char **, char **) = before_entry;

static volatile int ticks;

static void protect(int signal)
{
    EQUAL(mprotect(serve, PAGE, CODE), 0);
    ticks += signal != 0;
}

int main(int count, char **arguments)
{
    char *page = (char *)serve, *spare = mmap(NULL, PAGE, DATA, ANONYMOUS, -1, 0);
#define IS(way) (!strcmp(arguments[1], way))
    if (IS("map")) {
        map_file(page);
    } else if (IS("unmap")) {
        EQUAL(munmap(page, PAGE), 0);
        EQUAL(mmap(page, PAGE, CODE, MAP_PRIVATE, file, page - __executable_start), page);
    } else if (IS("read")) {
        EQUAL(mprotect(page, PAGE, DATA), 0);
        read_file(page, page);
        EQUAL(mprotect(page, PAGE, CODE), 0);
    } else if (IS("interrupted")) {
        signal(SIGALRM, protect);
        EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL), 0);
        while (ticks < 50)
            protect(0);
    } else if (IS("copy")) {
        memcpy(spare, page, PAGE);
        EQUAL(mmap(page, PAGE, DATA | PROT_EXEC, ANONYMOUS | MAP_FIXED, -1, 0), page);
        memcpy(page, spare, PAGE);
        EQUAL(mprotect(page, PAGE, CODE), 0);
    } else if (IS("move") || IS("other")) {
        read_file(page, spare);
        if (IS("other"))
            memset(spare, 0xc3, PAGE);
        EQUAL(mprotect(spare, PAGE, CODE), 0);
        EQUAL(mremap(spare, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page), page);
    }
    mkdir("before", 0755);
    serve();
    mkdir("after", 0755);
}
