// SPDX-License-Identifier: MIT
/* Loads a plug-in, which fires its probe at once, and ends. With a second word, it deletes it. */
#include <dlfcn.h>
#include <sys/sdt.h>
#include <unistd.h>

#ifdef PLUG_IN
static __attribute__((constructor)) void start(void)
{
	STAP_PROBE(late, loaded);
}
#else
int main(int count, char **words)
{
	return !dlopen(words[1], RTLD_NOW) || (count > 2 && unlink(words[1]));
}
#endif
