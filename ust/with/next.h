/* SPDX-License-Identifier: MIT */
/* How a helper exports a wrapper of a libc function, and calls the next definition. */
#ifndef WISP_UST_WITH_NEXT_H
#define WISP_UST_WITH_NEXT_H

#include "ust/with/linker/lookup.h"

#define EXPORT __attribute__((visibility("default")))

/* It is found at the first call, which may come before any constructor. */
#define NEXT(name)                                             \
	({                                                     \
		static __typeof__(&name) next_;                \
                                                               \
		if (unlikely(!READ_ONCE(next_)))               \
			WRITE_ONCE(next_, linker_next(#name)); \
		READ_ONCE(next_);                              \
	})

#endif
