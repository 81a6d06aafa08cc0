/* SPDX-License-Identifier: MIT */
/* The compiler from LTTng's filter language to the bytecode of core/filter.h. */
#ifndef WISP_COMMON_FILTER_COMPILE_H
#define WISP_COMMON_FILTER_COMPILE_H

#include "common/base/memory.h"
#include "core/filter.h"

#define FILTER_LENGTH_MAX 65536
#define FILTER_NESTING_MAX 64

/* Demands that $ctx.@context is one of @ids. */
struct filter_set {
	const char *context;
	VECTOR(s64) ids;
};

/*
 * Compiles "every set holds, and @expression". The expression may be NULL; with no sets either,
 * so is the result. The caller frees it.
 */
int filter_compile(const char *expression, const struct filter_set *sets, size_t set_count,
		   struct wisp_filter **filter);

/* False for an expression that is NULL or does not compile. */
bool filter_tests_field(const char *expression, const char *field);

#endif
