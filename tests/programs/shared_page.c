// Linked by shared_page.ld, its data lies in the last page of its code. It exits with 2.
static volatile int counter = 1;
const char second_page[6000] = {1};

__attribute__((noinline)) static void call(void) {
    __asm__ volatile("mov $39, %%eax; syscall" ::: "rax", "rcx", "r11", "memory");
}

void _start(void) {
    call();
    counter++;
    __asm__ volatile("mov $60, %%eax; syscall" ::"D"(counter));
}
