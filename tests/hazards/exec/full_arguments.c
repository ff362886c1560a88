// POSIX lets a program fill ARG_MAX, less its environment and 2,048 bytes.
#include "again.h"

int main(int argc, char **argv) {
    static char word[92], *words[100000];
    if (is_again(argc, argv))
        return 0;
    long room = sysconf(_SC_ARG_MAX) - 2048 - 2 * (strlen(argv[0]) + 32);
    for (char **each = environ; *each; each++)
        room -= strlen(*each) + 1 + sizeof *each;
    memset(word, 'x', sizeof word - 1);
    memcpy(words, AGAIN(argv), 2 * sizeof *words);
    for (int count = 2; room >= 100 && count < COUNT(words) - 1; room -= 100)
        words[count++] = word;
    EQUAL(execv(argv[0], words), 0);
}
