/* SPDX-License-Identifier: MIT */
/*
 * A claim is what one rule has matched. A rule of the kernel domain is a probe's text. One of the
 * user domain selects among wisp's own probes, which are then reached through their SDT notes.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_CLAIM_H
#define WISP_CONSUMERD_SOURCE_UPROBE_CLAIM_H

#include "common/elf/binaries.h"
#include "consumerd/source/uprobe/taps.h"

struct claim {
	struct rule *rule;
	struct channel *channel;
	struct probe probe;
	image_list images; /* that it has looked in; borrowed, like the next */
	tap_list taps;
};

/* Finds the rule's sites among the files that it names. Free @claim even if this fails. */
int claim_make(struct claim *claim, struct taps *taps, struct binaries *binaries);
void claim_free(struct claim *claim);

/* Whether it names no file, and so takes those that the target maps later too. */
static inline bool claim_is_open(const struct claim *claim)
{
	return string_is(claim->probe.path, "");
}

int claim_extend(struct claim *claim, struct taps *taps, struct image *image);

/* Adds the rule's filter, which is known to compile, to what its taps want. */
void claim_want(const struct claim *claim);

/* Fails if the kernel has refused all its taps, and leaves a note if only some. */
int claim_check_attached(const struct claim *claim);

/* Sets the rule's `problem`. The caller holds the pump's lock, if there is a pump. */
void claim_review(const struct claim *claim);

#endif
