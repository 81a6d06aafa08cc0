// SPDX-License-Identifier: MIT
#include <stdlib.h>

int main(int count, char **words)
{
	volatile char *block = malloc(8);

	return block[7 + count];
}
