// A 32-bit program, which the core cannot enter. It makes the folder "foreign", says "ran", and
// waits for the end of its input.
static void call(int number, const void *first, const void *second, int third) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
}

void _start(void) {
    enum { EXIT = 1, READ = 3, WRITE = 4, MKDIR = 39 };
    char byte;
    call(MKDIR, "foreign", (void *)0755, 0);
    call(WRITE, (void *)1, "ran\n", 4);
    call(READ, 0, &byte, 1);
    call(EXIT, 0, 0, 0);
    __builtin_trap();
}
