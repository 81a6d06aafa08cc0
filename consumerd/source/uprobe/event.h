/* SPDX-License-Identifier: MIT */
/* A event is the event that one site gives: its fields, and the steps that read them. */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_EVENT_H
#define WISP_CONSUMERD_SOURCE_UPROBE_EVENT_H

#include "bpf/uprobe.h"
#include "common/ctf/schema.h"
#include "common/elf/sites.h"

struct uprobe_event {
	struct ctf_schema *schema;
	VECTOR(struct hit_step) steps;
	struct hit_passage passage; /* with a `call` of 0 for a plain probe */
	char *omission;		    /* why a field that the user did not name is missing, or NULL */
};

void uprobe_event_free(struct uprobe_event *event);
#define autouprobeevent __attribute__((cleanup(uprobe_event_free)))

/* The description of the WISP_EVENT behind a site, which is the image's; or NULL. */
const void *uprobe_event_description(const struct site *site);

/*
 * The fields are those of the probe's list; else of the site's description; else those known for
 * its runtime; else all arguments. @name may be NULL. Free @event whether or not this succeeds.
 * With @confined, any value may be withheld; see taps_are_confined().
 */
int uprobe_event_make(const struct probe *probe, const struct site *site, const char *name,
		      bool confined, struct uprobe_event *event);

/* Appends bytes that are the same for two plans if and only if they record the same. */
void uprobe_event_identify(const struct uprobe_event *event, struct text *identity);

#endif
