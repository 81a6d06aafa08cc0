/* SPDX-License-Identifier: MIT */
/* Something besides sessions that `wisp list` can show. Each is a TABLE_ROW(lister, name). */
#ifndef WISP_CTL_LISTER_H
#define WISP_CTL_LISTER_H

#include "ctl/command.h"

struct listing {
	const char *argument; /* a session's name, a URL, or NULL */
	const char *probe;    /* -e */
	pid_t pid;
	bool kernel;
	bool syscalls;
	bool fields;
};

struct lister {
	bool (*takes)(const struct listing *listing);
	int (*list)(const struct listing *listing);
};

TABLE_DECLARE(lister);

#endif
