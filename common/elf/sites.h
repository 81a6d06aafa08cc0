/* SPDX-License-Identifier: MIT */
/* The places in a file that a uprobe, uretprobe or USDT probe stands for. */
#ifndef WISP_COMMON_ELF_SITES_H
#define WISP_COMMON_ELF_SITES_H

#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/elf/notes.h"
#include "common/elf/operand.h"
#include "core/breakpoint.h"
#include "common/model/probe.h"

/* It borrows the image. */
struct site {
	struct image *image;
	char *name;	      /* PROVIDER:NAME, or a function's as a probe would spell it */
	u64 offset;	      /* in the file, like the next */
	u64 semaphore;	      /* or 0 */
	struct sdt_note note; /* zeroed for a function */

	/* Zeroed for a note. A uretprobe has several sites for each function; see returns.h. */
	u64 function; /* its address */
	enum convention convention;
	struct breakpoint_action action;
	u32 rank;
};

/* Zeroed is empty. */
struct sites {
	VECTOR(struct site) all;
	char *refusal; /* why the latest place that matched was left out, or NULL */
	u32 refused;
	struct text refused_names; /* the first few */
	struct suggestion suggestion;
	char *typed;
};

void sites_free(struct sites *sites);
#define autosites __attribute__((cleanup(sites_free)))

/* Appends what @probe matches in @image and is safe to probe. Finding nothing is no failure. */
int sites_find(struct image *image, const struct probe *probe, struct sites *sites);

/* One line on the places that were refused, although others were not. The caller frees it. */
char *sites_left_out(const struct sites *sites, const char *pattern);

/* The error for having found nothing in @where. */
int sites_explain(const struct sites *sites, const struct probe *probe, const char *where);

#endif
