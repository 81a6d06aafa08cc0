/* SPDX-License-Identifier: MIT */
/*
 * Probes that are made at run time, for interpreters and bindings. These calls are in libwisp.
 * Like any probe, they may be used from any thread, and keep errno.
 */
#ifndef WISP_DYNAMIC_H
#define WISP_DYNAMIC_H

#include <wisp/probe-abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

union wisp_argument {
	uint64_t integer; /* for every size, signed or not, and for `ptr` */
	double real;	  /* for f32 too */
	const void *address;
};

struct wisp_probe;

/*
 * Defines "provider:name" with @fields such as "u64 id, str item", at an enum wisp_level. The
 * types are those of <wisp/probe.h> that take no parentheses. The probe lasts as long as the
 * process. Returns 0, -EINVAL for a malformed name or list, or -ENOMEM.
 */
int wisp_probe_define(const char *name, const char *fields, int level, struct wisp_probe **probe);

int wisp_probe_enabled(struct wisp_probe *probe);

/* One argument for each field, and for `bytes` and `text` a second with the size. */
void wisp_probe_fire(struct wisp_probe *probe, const union wisp_argument *arguments);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
