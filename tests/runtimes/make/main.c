#include <stdio.h>

int triangle(int rows);

int main(void) {
    printf("%d\n", triangle(100));
}
