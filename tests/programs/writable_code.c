// Linked into a program, this makes its data segment executable, with a large bss.
char large[16 << 20];
__asm__(".pushsection .data.code, \"awx\", @progbits; ret; .popsection");
