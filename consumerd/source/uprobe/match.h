/* SPDX-License-Identifier: MIT */
/*
 * What one rule has matched. A rule of the kernel domain is a probe's text. One of the
 * user domain selects among wisp's own probes, which are then reached through their SDT notes.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_MATCH_H
#define WISP_CONSUMERD_SOURCE_UPROBE_MATCH_H

#include "common/elf/binaries.h"
#include "consumerd/source/uprobe/uprobes.h"

struct rule_match {
	struct rule *rule;
	struct channel *channel;
	struct probe probe;
	image_list images; /* that it has looked in; borrowed, like the next */
	uprobe_list uprobes;
	char *uncountable; /* why the rule can count none of them; or NULL */
};

/* Finds the rule's sites among the files that it names. Free @match even if this fails. */
int match_make(struct rule_match *match, struct uprobe_set *set, struct binaries *binaries);
void match_free(struct rule_match *match);

/* Whether it names no file, and so takes those that the target maps later too. */
static inline bool match_is_open(const struct rule_match *match)
{
	return string_is(match->probe.path, "");
}

int match_extend(struct rule_match *match, struct uprobe_set *set, struct image *image);

/* Adds the rule's filter, which is known to compile, to what its uprobes want. */
void match_want(struct rule_match *match);

/* Fails if the kernel has refused all its uprobes, and leaves a note if only some. */
int match_check_attached(const struct rule_match *match);

/* Under READER_GUARD: diagnoses the rule, if it has had no hit. */
void match_review(const struct rule_match *match, const struct uprobe_set *set);

#endif
