// "paths" tries to make thousands of folders with long names, each from a site of its own.
// "noise" overwrites the memory that it shares with the collector, again and again.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char line[512], *start, *end;
    char *code = mmap(NULL, 8 * 6000, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int number = 0; !strcmp(argv[1], "paths") && number < 6000; number++) {
        snprintf(line, sizeof line, "%0250d", number);
        // mov $83, %eax; syscall; ret
        char *site = memcpy(code + 8 * number, "\xb8\x53\0\0\0\x0f\x05\xc3", 8);
        ((void (*)(char *, int))site)(line, 0700);
        if (number % 50 == 0) usleep(10000);
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    while (!strcmp(argv[1], "noise") && fgets(line, sizeof line, maps)) {
        if (!strstr(line, "syscomb-events") || sscanf(line, "%p-%p", &start, &end) != 2) continue;
        // The mapping has one page more than the file.
        for (int round = 0; round < 8; round++, usleep(15000))
            for (char *at = start; at < end - 4096; at += 1 + rand() % 256) *at = rand();
        puts("written");
    }
}
