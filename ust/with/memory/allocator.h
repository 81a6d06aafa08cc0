/* SPDX-License-Identifier: MIT */
/*
 * Which allocator the program has, and which calls are the program's. An allocator also calls
 * itself and mmap through the helper, and to record that would count the same bytes twice.
 */
#ifndef WISP_UST_WITH_MEMORY_ALLOCATOR_H
#define WISP_UST_WITH_MEMORY_ALLOCATOR_H

#include "ust/with/linker/lookup.h"

#pragma GCC visibility push(hidden)

#define CALLER __builtin_return_address(0)
#define NO_BLOCK ((void *)-1)

enum allocator_kind {
	ALLOCATOR_UNKNOWN,
	ALLOCATOR_ORDINARY,
	ALLOCATOR_SANITIZER, /* it reports its blocks itself, and must see who really calls it */
};

struct allocator_calls {
	u32 inside; /* a call that is being recorded */
	void *last_block;
};

extern u32 allocator_kind;
extern __thread struct allocator_calls calls __attribute__((tls_model("initial-exec")));

/* It first runs at start-up, in one thread: both dlopen and pthread_create call malloc. */
void allocator_detect(void);

/* Whether @code is in a library, other than libc, that has a malloc. */
bool allocator_has_code(const void *code);
/* Whether it is in one of those, in libc or in this helper. */
bool allocator_may_call_from(const void *code);

/*
 * Whether to record a call; if so, call_end() must follow. The flag alone does not decide: a signal
 * handler's calls are the program's, and a longjmp out of one leaves the flag set.
 */
static __always_inline bool call_begin(const void *caller)
{
	if (unlikely(READ_ONCE(allocator_kind) != ALLOCATOR_ORDINARY)) {
		allocator_detect();
		if (READ_ONCE(allocator_kind) == ALLOCATOR_SANITIZER)
			return false;
	}
	if (unlikely(READ_ONCE(calls.inside)) && allocator_may_call_from(caller))
		return false;
	WRITE_ONCE(calls.inside, true);
	return true;
}

static __always_inline void call_end(void)
{
	WRITE_ONCE(calls.inside, false);
}

#pragma GCC visibility pop

#endif
