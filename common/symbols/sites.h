/* SPDX-License-Identifier: MIT */
/* The places in a file that a uprobe, uretprobe or USDT probe stands for. */
#ifndef WISP_COMMON_SYMBOLS_SITES_H
#define WISP_COMMON_SYMBOLS_SITES_H

#include "common/base/suggest.h"
#include "common/probe/probe.h"
#include "common/symbols/notes.h"

/* It borrows the image. */
struct site {
	struct image *image;
	char *name;	  /* PROVIDER:NAME, or a function's as a probe would spell it */
	u64 offset;	  /* in the file, like the next */
	u64 semaphore;	  /* or 0 */
	struct note note; /* zeroed for a function */
};

/* Zeroed is empty. */
struct sites {
	VECTOR(struct site) all;
	char *refusal; /* why the latest place that matched was left out, or NULL */
	u32 refused;
	struct suggestion suggestion;
	char *typed;
};

void sites_free(struct sites *sites);
#define autosites __attribute__((cleanup(sites_free)))

/* Appends what @probe matches in @image and is safe to probe. Finding nothing is no failure. */
int sites_find(struct image *image, const struct probe *probe, struct sites *sites);

/* The error for having found nothing in @where. */
int sites_explain(const struct sites *sites, const struct probe *probe, const char *where);

#endif
