/* SPDX-License-Identifier: MIT */
/* What tracefs says about the kernel's events. Nothing here writes to it. */
#ifndef WISP_COMMON_TRACEFS_TRACEFS_H
#define WISP_COMMON_TRACEFS_TRACEFS_H

#include <event-parse.h>

#include "common/base/text.h"

/* Its root. Where it is not mounted, this is a mount that nobody else can see. */
int tracefs_open(void);

/* An event's `format` file. */
struct format {
	struct tep_handle *parser;
	struct tep_event *event;
	bool prints_code; /* it shows some field as the name of a function */
};

/* @name is SYSTEM:EVENT. Free @format whether or not this succeeds. */
int format_read(int tracefs, const char *name, struct format *format);
void format_free(struct format *format);
#define autoformat __attribute__((cleanup(format_free)))

#endif
