// SPDX-License-Identifier: MIT
/* Uses the dynamic linker around its first calls of what the helpers stand in front of. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *use_each(void *unused)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
	void *block;

	assert(!pthread_rwlock_rdlock(&lock) && !pthread_rwlock_unlock(&lock));
	assert(!posix_memalign(&block, 64, 64));
	*(volatile char *)block = 0;
	free(block);
	return NULL;
}

#ifdef PLUG_IN
static __attribute__((constructor)) void start(void)
{
	pthread_t thread;

	assert(!pthread_create(&thread, NULL, use_each, NULL) && !pthread_join(thread, NULL));
}
#else
int main(int count, char **words)
{
	assert(!dlerror());
	if (count > 1) {
		assert(dlopen(words[1], RTLD_NOW));
	} else {
		assert(!dlsym(RTLD_DEFAULT, "optional_feature"));
		use_each(NULL);
		assert(strstr(dlerror() ?: "", "optional_feature"));
	}
	puts("done");
	return 0;
}
#endif
