/* SPDX-License-Identifier: MIT */
/* What tracefs says about the kernel's events. Nothing here writes to it. */
#ifndef WISP_COMMON_TRACEFS_TRACEFS_H
#define WISP_COMMON_TRACEFS_TRACEFS_H

#include <event-parse.h>

#include "common/base/text.h"

/* Opens its root. If it is not mounted, this makes a detached mount that no other process sees. */
int tracefs_open(void);

/* An event's `format` file. */
struct tracefs_format {
	struct tep_handle *parser;
	struct tep_event *event;
	bool prints_code; /* it shows some field as the name of a function */
};

/* @name is SYSTEM:EVENT. Free @format whether or not this succeeds. */
int format_read(int tracefs, const char *name, struct tracefs_format *format);
void format_free(struct tracefs_format *format);
#define autoformat __attribute__((cleanup(format_free)))

#endif
