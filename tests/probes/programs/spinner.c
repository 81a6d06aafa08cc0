// SPDX-License-Identifier: MIT
/* spinner MODE [PATH]: uses a fifth of a second of CPU, at the end of a known chain of calls. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "gate.h"

#define APART __attribute__((noipa))
#define PAGES 1000

APART void spin(int unused)
{
	clock_t began = clock(); /* under emulation, starting can take longer than this spins */
	struct timespec now;

	while (clock() - began < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 2000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now); /* in the vDSO */
}

APART void *middle(void *unused)
{
	spin(0);
	return NULL;
}

APART int descend(int depth)
{
	volatile char room[1000] = {};

	if (!depth)
		spin(0);
	return depth ? descend(depth - 1) + room[0] : 0;
}

APART void touch(void)
{
	char *pages = mmap(NULL, PAGES * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, PAGES * 4096, MADV_NOHUGEPAGE);
	for (int i = 0; i < PAGES; i++)
		pages[i * 4096] = 1;
}

APART int nap(void)
{
	return !usleep(20000);
}

/* Like a JVM, it names its code only at the end. */
APART void compile_and_run(void)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#else
	/* stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret */
	static const int code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0 };
#endif
	void *page = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(int)))page)(spin);
	sprintf(path, "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	fprintf(map, "%lx %zx Compiled.method(int)\n", (long)page, sizeof(code));
	fclose(map);
	puts(path);
}

int main(int count, char **words)
{
	const char *mode = words[1];
	pthread_t thread;

	gate();
	if (!strcmp(mode, "plain"))
		middle(NULL);
	if (!strcmp(mode, "thread") && !pthread_create(&thread, NULL, middle, NULL))
		pthread_join(thread, NULL);
	if (!strcmp(mode, "fork"))
		fork() ? (void)wait(NULL) : (void)middle(NULL);
	if (!strcmp(mode, "signal") && signal(SIGUSR1, spin) != SIG_ERR)
		raise(SIGUSR1);
	if (!strcmp(mode, "dlopen"))
		((void *(*)(void *))dlsym(dlopen(words[2], RTLD_NOW), "middle"))(NULL);
	if (!strcmp(mode, "deep"))
		descend(200);
	if (!strcmp(mode, "touch"))
		touch();
	if (!strcmp(mode, "nap"))
		nap();
	if (!strcmp(mode, "jit"))
		compile_and_run();
	return 0;
}
