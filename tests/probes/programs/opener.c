// SPDX-License-Identifier: MIT
/* Loads the plug-in that it is given. As a library, it loads $PLUG_IN before any helper starts. */
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>

#ifdef LIBRARY
__attribute__((constructor)) static void start(void)
{
	assert(dlopen(getenv("PLUG_IN"), RTLD_NOW));
}
#else
int main(int count, char **arguments)
{
	return count > 1 && !dlopen(arguments[1], RTLD_NOW);
}
#endif
