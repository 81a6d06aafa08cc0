// SPDX-License-Identifier: MIT
/* Stands in for libFuzzer where that is not linked: gives each file to the target, once. */
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		autoclose int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
		off_t size = lseek(fd, 0, SEEK_END);
		autofree u8 *exact = NULL;

		fprintf(stderr, "Running: %s\n", argv[i]);
		require(size >= 0);
		exact = zalloc(size);
		require(pread(fd, exact, size, 0) == size);
		LLVMFuzzerTestOneInput(exact, size);
	}
	return 0;
}
