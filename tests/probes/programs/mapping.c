// SPDX-License-Identifier: MIT
/* Takes memory from the kernel in each way. In all it maps 63 MiB, and keeps 11. */
#include <assert.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define MIB (1L << 20)

int main(void)
{
	char *run = mmap64(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int id = shmget(IPC_PRIVATE, 16 * MIB, 0600);
	void *segment = shmat(id, NULL, 0);
	char *start;

	assert(!shmctl(id, IPC_RMID, NULL) && !shmdt(segment));
	run = mremap(run, MIB, 8 * MIB, MREMAP_MAYMOVE);
	assert(mremap(run, 8 * MIB, 2 * MIB, 0) == run && !munmap(run, MIB));
	assert(mremap(run, MIB, MIB, 0) == MAP_FAILED);
	start = sbrk(32 * MIB);
	assert(sbrk(-26 * MIB) == start + 32 * MIB && !brk(start + 10 * MIB));
	return 0;
}
