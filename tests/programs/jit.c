/* For `tcc -run`: makes syscalls from one site that exists only in memory, and
 * prints what that site's two bytes have become. */
int printf(const char *format, ...);

enum { GETPID = 39, MKDIR = 83 };

static long call(long number, const char *first, long second)
{
    long result;
    __asm__ volatile(".byte 0x0f, 0x05" : "=a"(result) : "a"(number), "D"(first), "S"(second) : "memory");
    return result;
}

int main(void)
{
    const unsigned char *site = (const unsigned char *)call;
    while (site[0] != 0x0f || site[1] != 0x05)
        site++;

    for (int i = 0; i < 100; i++)
        call(GETPID, 0, 0);
    printf("site: %02x %02x\n", site[0], site[1]);
    printf("mkdir: %ld\n", call(MKDIR, "compiled", 0755));
    return 0;
}
