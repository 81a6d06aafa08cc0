// SPDX-License-Identifier: MIT
/* A library with two versions of one function; or with -DCALLER, a program that calls both. */
#ifdef CALLER
#include <dlfcn.h>

int main(int count, char **words)
{
	void *library = dlopen(words[1], RTLD_NOW);
	int (*old)(int) = dlvsym(library, "answer", "ONE"), (*new)(int) = dlsym(library, "answer");

	return old(1) + new (2) != 32;
}
#else
__attribute__((symver("answer@ONE"))) int old_answer(int number)
{
	return number * 10;
}

__attribute__((symver("answer@@TWO"))) int new_answer(int number)
{
	return number * 11;
}
#endif
