// Defines split[], functions whose `mov` or `syscall` straddles a boundary of
// the given size at each possible byte, with and without padding in reach.
#include "../sites.h"

#define SPLIT_FORM(boundary, around)                                            \
    ".irp lead, 1, 2, 3, 4, 5, 6, 7\n"                                          \
    ".balign " #boundary "\n .nops " #boundary " * 4 - \\lead - (8f - 7f)\n"    \
    "7: .cfi_startproc\n" around "8:" LOAD(SYS_mkdir) "syscall\n" around        \
    "ret\n .cfi_endproc\n" PADDING                                              \
    ".pushsection .data\n .quad 7b\n .popsection\n .endr\n"

#define SPLIT_SITES(boundary)                                                   \
    extern site *split[14];                                                     \
    ASSEMBLE(".pushsection .data\n .balign 8\n split:\n .popsection\n"          \
             SPLIT_FORM(boundary, "") SPLIT_FORM(boundary, CROWD))
