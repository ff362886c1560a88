/* Enters the state `serve`, then prints each file that it is named, or why not. The word
 * `raw` has it open the next file behind the library's back, and `write` for writing. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) void serve(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }

static long open_past_the_gate(const char *path)
{
    long result = SYS_openat;
    __asm__ volatile("lea -128(%%rsp), %%rsp; lea 1f(%%rip), %%rcx; push %%rcx; jmp *%1; 1:"
                     : "+a"(result)
                     : "b"(dlsym(RTLD_DEFAULT, "syscomb_gate_syscall")), "D"(AT_FDCWD), "S"(path), "d"(0)
                     : "rcx", "r11", "memory");
    errno = -result;
    return result;
}

int main(int count, char **words)
{
    serve();
    while (*++words) {
        long file = !strcmp(*words, "raw")     ? open_past_the_gate(*++words)
                    : !strcmp(*words, "write") ? open(*++words, O_WRONLY | O_TRUNC)
                                               : open(*words, O_RDONLY);
        char text[64] = "";
        puts(file < 0 || read(file, text, sizeof text - 1) < 0 ? strerrorname_np(errno) : text);
    }
}
