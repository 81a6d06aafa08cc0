/* SPDX-License-Identifier: MIT */
/*
 * How a helper stands in front of functions, and reaches the ones behind it. It lists them in
 * FUNCTIONS(each), as each(name) or each(name, "VERSION"), before it includes this.
 *
 * All are looked up at once, by the constructor or by a call that comes before it. Later, dlsym
 * would discard the program's dlerror(), and wait for a dlopen that may be waiting for this thread.
 */
#ifndef WISP_UST_WITH_NEXT_H
#define WISP_UST_WITH_NEXT_H

#include <dlfcn.h>

#include "core/port.h"

#pragma weak dlvsym /* musl has none */

#define EXPORT __attribute__((visibility("default")))

#define NEXT_DECLARE(name, ...) static __typeof__(&name) next_##name;
#define NEXT_FIND(name, ...) WRITE_ONCE(next_##name, find_next(#name, "" __VA_ARGS__));

FUNCTIONS(NEXT_DECLARE)

static void *find_next(const char *name, const char *version)
{
	void *function = *version && dlvsym ? dlvsym(RTLD_NEXT, name, version) : NULL;

	function = function ?: dlsym(RTLD_NEXT, name);
	/* musl lacks a few, which is no error of the program's. */
	if (!function)
		dlerror();
	return function;
}

static __noinline __attribute__((constructor)) void find_all_next(void)
{
	static __thread bool finding __attribute__((tls_model("initial-exec")));

	if (READ_ONCE(finding))
		return;
	WRITE_ONCE(finding, true);
	FUNCTIONS(NEXT_FIND)
	WRITE_ONCE(finding, false);
}

/*
 * NULL in a call that dlsym makes before @name is found. Since glibc 2.34 a dlsym that succeeds
 * does not allocate, but it frees the message of one that failed.
 */
#define NEXT(name) (READ_ONCE(next_##name) ?: (find_all_next(), READ_ONCE(next_##name)))

#endif
