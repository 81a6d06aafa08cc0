// SPDX-License-Identifier: MIT
/* Takes locks that lie in each kind of memory. With -DPLUG_IN it is a library with one more. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "gate.h"

#define APART __attribute__((noipa))

static APART void take(pthread_mutex_t *lock)
{
	assert(!pthread_mutex_lock(lock) && !pthread_mutex_unlock(lock));
}

#ifdef PLUG_IN

static pthread_mutex_t PLUG_IN __attribute__((aligned(64)));

void *plug_in(void)
{
	take(&PLUG_IN);
	return &PLUG_IN;
}

#else

static struct {
	char beyond_the_file[1 << 20];
	pthread_mutex_t lock;
} in_bss;
static pthread_rwlock_t in_data __attribute__((section(".data")));
static mtx_t of_c11;

static APART void each_way(void)
{
	static pthread_cond_t condition;
	static cnd_t c11_condition;
	const struct timespec past = {};

	assert(!pthread_rwlock_tryrdlock(&in_data) && !pthread_rwlock_unlock(&in_data));
	assert(!pthread_rwlock_wrlock(&in_data) && !pthread_rwlock_unlock(&in_data));
	assert(!pthread_mutex_timedlock(&in_bss.lock, &past));
	assert(pthread_cond_timedwait(&condition, &in_bss.lock, &past));
	assert(!pthread_mutex_unlock(&in_bss.lock));
	assert(!mtx_lock(&of_c11) && mtx_trylock(&of_c11));
	assert(cnd_timedwait(&c11_condition, &of_c11, &past) && !mtx_unlock(&of_c11));
}

static void *visit(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void *lock = ((void *(*)(void))dlsym(library, "plug_in"))();

	assert(!dlclose(library));
	return lock;
}

static void take_anonymous_at(void *lock)
{
	void *page = (void *)((long)lock & -getpagesize());

	assert(mmap(page, getpagesize(), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
	take(lock);
	munmap(page, getpagesize());
}

/*
 * musl's heap starts in the unused ends of the loaded files' last pages, in an order that depends
 * on their sizes. This finds a block at the end of the program's own, or else one outside them all.
 */
static void *heap_lock(void)
{
	char *block = NULL;

	for (int i = 0; i < 1000 && (size_t)(block - (char *)&in_bss) > 2 << 20; i++)
		block = calloc(1, sizeof(pthread_mutex_t));
	return block;
}

int main(int count, char **words)
{
	if (!strcmp(words[1], "places")) {
		take(heap_lock());
		take(&(pthread_mutex_t){});
		each_way();
		visit(words[2]);
	} else if (!strcmp(words[1], "unload")) {
		take(&in_bss.lock);
		take_anonymous_at(visit(words[2]));
		visit(words[3]);
	} else if (!strcmp(words[1], "fork")) {
		take(&in_bss.lock);
		if (fork())
			wait(NULL);
		take(&in_bss.lock);
	} else {
		do
			for (int i = atoi(words[1]); i--;)
				take(&in_bss.lock);
		while (gate());
	}
	return 0;
}

#endif
