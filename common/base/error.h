/* SPDX-License-Identifier: MIT */
/*
 * The one error convention: return a negative errno, and leave one line for the user that quotes
 * the bad value, names the cause and gives the remedy. Each thread has its own line.
 */
#ifndef WISP_COMMON_BASE_ERROR_H
#define WISP_COMMON_BASE_ERROR_H

#include "core/port.h"

__printf(2, 3) void failure_set(int cause, const char *format, ...);

/* Sets the line and gives @error. The arguments may include failure(), to add to it. */
#define fail(error, ...) (failure_set(0, __VA_ARGS__), (error))

/* Sets the line, followed by errno's meaning, and gives -errno. */
#define fail_errno(...)                           \
	({                                        \
		int cause_ = errno ?: EIO;        \
		failure_set(cause_, __VA_ARGS__); \
		cause_ > 0 ? -cause_ : -EIO;      \
	})

const char *failure(void);

/* Puts the present line back at the end of the block, whatever fails while cleaning up. */
void failure_restore(char **line);
#define KEEP_FAILURE() \
	__attribute__((cleanup(failure_restore))) char *kept_failure_ = strdup(failure())

/* Prints "PROGRAM: line" on standard error, with control characters escaped. */
__printf(1, 2) void complain(const char *format, ...);

#endif
