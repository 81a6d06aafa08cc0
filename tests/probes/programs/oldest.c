// SPDX-License-Identifier: MIT
/* A library with the dlsym of glibc 2.35 on x86-64, whose RTLD_NEXT gives the oldest version. */
#include <dlfcn.h>

void *dlsym(void *handle, const char *name)
{
	return dlvsym(handle, name, "GLIBC_2.2.5") ?: dlvsym(handle, name, "GLIBC_2.34");
}
