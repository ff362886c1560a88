// Prints what a program can find out about how it was started, less what differs between two native
// runs. With "again" as its last argument it then executes itself through /proc/self/exe.
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern char __ehdr_start[], _start[], _end[];
static char zeros[3 * 4096 + 5];

static void print_file(const char *path) {
    static char text[1 << 16];
    int file = open(path, O_RDONLY);
    ssize_t length = read(file, text, sizeof text);
    close(file);
    // The preload leaves zeros where its variables were.
    while (length > 0 && !text[length - 1]) length--;
    printf("%s: ", path);
    for (ssize_t at = 0; at < length; at++) putchar(text[at] ?: ' ');
    putchar('\n');
}

static void print_link(int directory, const char *path, const char *label) {
    char text[PATH_MAX] = "", head[4] = "";
    struct stat followed, opened;
    int file = openat(directory, path, O_RDONLY);
    if (readlinkat(directory, path, text, sizeof text - 1) < 0 || fstatat(directory, path, &followed, 0) ||
        fstat(file, &opened) || read(file, head, 4) != 4)
        printf("%s: unreadable\n", label);
    else
        printf("%s: %s, inode %ld and %ld\n", label, text, (long)followed.st_ino, (long)opened.st_ino);
    close(file);
}

static void print_vector(char **variables) {
    while (*variables) variables++;
    Elf64_auxv_t *vector = (void *)(variables + 1), *entry;
    printf("keys:");
    for (entry = vector; entry->a_type != AT_NULL; entry++)
        if (entry->a_type != AT_IGNORE) printf(" %ld", (long)entry->a_type);
    printf("\nexecuted: %s\n", (char *)getauxval(AT_EXECFN));
    printf("headers: %ld at %ld\n", getauxval(AT_PHNUM), (char *)getauxval(AT_PHDR) - __ehdr_start);
    printf("entry: %ld, loader: %d\n", (char *)getauxval(AT_ENTRY) - _start, getauxval(AT_BASE) != 0);
    Elf64_auxv_t kernels[64] = {};
    int file = open("/proc/self/auxv", O_RDONLY), same = read(file, kernels, sizeof kernels) > 0;
    close(file);
    for (entry = kernels; entry->a_type != AT_NULL; entry++)
        if (entry->a_type != AT_HWCAP) same &= getauxval(entry->a_type) == entry->a_un.a_val;
    printf("kernel: same vector: %d\n", same);
}

static void print_memory(char **argv) {
    char *heap = (char *)syscall(SYS_brk, 0), *more = heap + (1 << 20);
    printf("heap grows: %d\n", (char *)syscall(SYS_brk, more) == more && !more[-1]);
    syscall(SYS_brk, heap);
    printf("kernel: heap follows: %d\n", heap >= _end && heap - _end < 1100l << 20);
    printf("among libraries: %d\n", (uintptr_t)_start >> 44 == 7);
    int sum = 0;
    for (size_t at = 0; at < sizeof zeros; at++) sum |= ((volatile char *)zeros)[at];
    printf("zeros: %d, aligned: %d\n", sum, (uintptr_t)argv % 16 == 8);
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        char *start, *end, rights[5];
        sscanf(line, "%p-%p %4s", &start, &end, rights);
        if (start <= line && line < end) printf("stack: %s %d\n", rights, !!strstr(line, "[stack]"));
    }
    fclose(maps);
}

int main(int argc, char **argv, char **envp) {
    char name[16], path[64];
    for (char **word = argv; *word; word++) printf("argument: %s\n", *word);
    for (char **word = envp; *word; word++) printf("variable: %s\n", *word);
    print_file("/proc/self/cmdline");
    print_file("/proc/self/environ");
    prctl(PR_GET_NAME, name);
    printf("name: %s, children: %d\n", name, waitpid(-1, NULL, WNOHANG | __WALL) >= 0);
    DIR *open_files = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(open_files));) printf("open: %s\n", entry->d_name);
    closedir(open_files);
    print_vector(envp);
    print_memory(argv);
    print_link(AT_FDCWD, "/proc/self/exe", "self");
    snprintf(path, sizeof path, "/proc/%d/exe", getpid());
    print_link(AT_FDCWD, path, "by pid");
    int folder = open("/proc/thread-self", O_PATH | O_CLOEXEC);
    print_link(folder, "exe", "relative");
    fflush(stdout);
    if (!strcmp(argv[argc - 1], "again")) return execl("/proc/self/exe", "other name", "last", NULL);
}
