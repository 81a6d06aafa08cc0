/* SPDX-License-Identifier: MIT */
/* Numbers, sizes and durations, as people type and read them. */
#ifndef WISP_COMMON_BASE_UNITS_H
#define WISP_COMMON_BASE_UNITS_H

#include <time.h>

#include "core/port.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

int parse_number(const char *text, u64 limit, u64 *number);
int parse_size(const char *text, u64 *bytes); /* 4096, 512k, 1.5M, 1GiB */
/* 250ms, 10s, 1.5h. A bare number counts in @bare_unit nanoseconds. */
int parse_duration(const char *text, u64 bare_unit, u64 *nanoseconds);

/* Returned by value, so that `show_size(n).text` can be an argument. */
struct shown {
	char text[32];
};

struct shown show_count(u64 count);	     /* 1,234,567 */
struct shown show_size(u64 bytes);	     /* 1.5 MiB */
struct shown show_duration(u64 nanoseconds); /* 20.1 ms */
/* The local time, by a format of strftime(). */
struct shown show_local_time(const char *format, u64 ns_since_1970);

static inline u64 now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec timespec_of(u64 nanoseconds)
{
	return (struct timespec){ nanoseconds / SECOND, nanoseconds % SECOND };
}

#endif
