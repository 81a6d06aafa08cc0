/* SPDX-License-Identifier: MIT */
/* The event that one probe site gives: its fields, and the fetch steps that read them. */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_EVENT_H
#define WISP_CONSUMERD_SOURCE_UPROBE_EVENT_H

#include "common/ctf/schema.h"
#include "common/elf/sites.h"
#include "consumerd/source/uprobe/steps.h"

struct uprobe_event {
	struct ctf_schema *schema; /* NULL if the breakpoint records nothing */
	uprobe_steps steps;
	struct breakpoint_action action;
	u64 call;	/* see struct uprobe_action; 0 for a plain probe */
	bool may_fault; /* a number is read through a pointer */
	char *omission; /* why a field that the user did not name is missing, or NULL */
};

void uprobe_event_free(struct uprobe_event *event);
#define autouprobeevent __attribute__((cleanup(uprobe_event_free)))

/* The description of the WISP_EVENT behind a site, which is the image's; or NULL. */
const void *uprobe_event_description(const struct site *site);

/*
 * The fields are those of the probe's list; else of the site's description; else those known for
 * its runtime; else all arguments. @name may be NULL. Free @event whether or not this succeeds.
 * With @confined, any value may be withheld; see uprobes_are_confined().
 */
int uprobe_event_make(const struct probe *probe, const struct site *site, const char *name,
		      bool confined, struct uprobe_event *event);

/* Appends bytes that are the same for two events if and only if they record the same. */
void uprobe_event_identify(const struct uprobe_event *event, struct text *identity);

#endif
