/* SPDX-License-Identifier: MIT */
/* A plan is the event that one site gives: its fields, and the steps that read them. */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_PLAN_H
#define WISP_CONSUMERD_SOURCE_UPROBE_PLAN_H

#include "bpf/hit.h"
#include "common/ctf/schema.h"
#include "common/elf/sites.h"

struct plan {
	struct ctf_schema *schema;
	VECTOR(struct hit_step) steps;
	struct hit_passage passage; /* with a `call` of 0 for a plain probe */
	char *omission;		    /* why a field that the user did not name is missing, or NULL */
};

void plan_free(struct plan *plan);
#define autoplan __attribute__((cleanup(plan_free)))

/* The description of the WISP_EVENT behind a site, which is the image's; or NULL. */
const void *plan_description(const struct site *site);

/*
 * The fields are those of the probe's list; else of the site's description; else those known for
 * its runtime; else all arguments. @name may be NULL. Free @plan whether or not this succeeds.
 * With @confined, any value may be withheld; see taps_are_confined().
 */
int plan_make(const struct probe *probe, const struct site *site, const char *name, bool confined,
	      struct plan *plan);

/* Appends bytes that are the same for two plans if and only if they record the same. */
void plan_identify(const struct plan *plan, struct text *identity);

#endif
