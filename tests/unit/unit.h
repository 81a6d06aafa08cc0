/* SPDX-License-Identifier: MIT */
/* cmocka with the headers that it needs, and a seeded source of random numbers. */
#ifndef WISP_TESTS_UNIT_H
#define WISP_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#undef fail /* common/base/error.h has the name; tests use assertions */

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 24) % bound;
}

#endif
