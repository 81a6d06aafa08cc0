/* SPDX-License-Identifier: MIT */
/* How a helper stands in front of a function, and reaches the one behind it. */
#ifndef WISP_UST_WITH_NEXT_H
#define WISP_UST_WITH_NEXT_H

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))

/* Since glibc 2.34, a dlsym that succeeds does not allocate, so this needs no guard. */
#define NEXT(name)                                                                  \
	({                                                                          \
		static __typeof__(&name) next;                                      \
		__typeof__(&name) known = __atomic_load_n(&next, __ATOMIC_RELAXED); \
                                                                                    \
		if (__builtin_expect(!known, 0)) {                                  \
			known = dlsym(RTLD_NEXT, #name);                            \
			__atomic_store_n(&next, known, __ATOMIC_RELAXED);           \
		}                                                                   \
		known;                                                              \
	})

#endif
