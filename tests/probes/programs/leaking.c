// SPDX-License-Identifier: MIT
/* For a sanitizer: it loads a library and runs a thread, and leaks if it has an argument. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static void *volatile block;

static void *work(void *leak)
{
	block = malloc(12345);
	if (!leak)
		free(block);
	return block = NULL;
}

int main(int count, char **arguments)
{
	pthread_t thread;

	return !dlopen("libresolv.so.2", RTLD_NOW) ||
	       pthread_create(&thread, NULL, work, arguments[1]) || pthread_join(thread, NULL);
}
