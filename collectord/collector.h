/* SPDX-License-Identifier: MIT */
/* The collector's settings, which are fixed before its first thread starts. */
#ifndef WISP_COLLECTORD_COLLECTOR_H
#define WISP_COLLECTORD_COLLECTOR_H

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/guard.h"
#include "common/base/map.h"
#include "common/base/path.h"
#include "common/ctf/folder.h"
#include "common/wire/link.h"

#define TREE_DEPTH_MAX 16

struct collector {
	char *path; /* absolute */
	int top;    /* that folder */
	SSL_CTX *tls;
	int stop; /* an eventfd, readable once a signal has come */
	bool stopping;

	u64 connections_max;
	u64 idle_ns;
	u64 quota; /* for each host, or 0 */
	bool compress;
	VECTOR(const char *) on_chunk; /* a program and its first arguments */
};

extern struct collector collector;

#endif
