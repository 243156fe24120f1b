/* What takes the place of board.c on the host. */

#include <stdio.h>

void print(const char *text) { fputs(text, stdout); }
