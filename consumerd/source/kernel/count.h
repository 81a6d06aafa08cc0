/* SPDX-License-Identifier: MIT */
/* What a counting rule takes of the kernel's events, and the recipe's fields for that. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_COUNT_H
#define WISP_CONSUMERD_SOURCE_KERNEL_COUNT_H

#include "common/model/rule.h"
#include "common/tracefs/catalog.h"

/* A rule for system calls counts each call once, at one of its ends. */
bool count_takes(const struct rule *rule, const struct catalog_entry *entry);

/*
 * Appends the numbers and the keys of core/tally.h, and completes @tally. Gives -ENOENT, with the
 * reason, if the event cannot be counted so.
 */
int count_fields(const struct kernel_event *event, const struct count_spec *count,
		 kernel_fields *fields, struct wisp_tally *tally);

#endif
