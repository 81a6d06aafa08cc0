/* SPDX-License-Identifier: MIT */
/*
 * A tap is one breakpoint with one event's fields. Rules that ask for the same share it, so that a
 * hit is recorded once. A channel's taps are kept, attached or not, until it is released.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_TAPS_H
#define WISP_CONSUMERD_SOURCE_UPROBE_TAPS_H

#include "consumerd/source/uprobe/program.h"
#include "consumerd/source/uprobe/event.h"

#define TAPS_MAX HIT_IDS_MAX

struct tap {
	struct text identity;
	const struct image *image; /* borrowed */
	u32 rank;		   /* its site's */
	struct breakpoint breakpoint;
	struct uprobe_event event;	 /* its schema goes to the buffer at the first attach */
	const struct ctf_schema *schema; /* NULL if it gives no event */
	struct attachment *attachment;	 /* or NULL */
	char *refusal;			 /* the kernel's, or NULL */
	struct recorder_filters wanted;	 /* for the next taps_apply(); empty for off */

	/* Under the pump's lock. */
	struct recorder_filters filters;
	u64 hits;
};

typedef VECTOR(struct tap *) tap_list;

/* Zeroed is empty. The owner sets `skips_library` and `on_code` before taps_prepare(). */
struct taps {
	struct uprobe_program program;
	struct pump pump;
	bool skips_library; /* processes with libwisp record themselves */
	/* Called by the pump, when a followed process maps a file's code. */
	void (*on_code)(struct taps *taps, u32 pid, const struct code_map *map);

	size_t program_contexts; /* how many the channel had when the program was loaded */
	s64 clock_lead;		 /* of perf's clock over the hits' */
	u64 counted_at;		 /* when lost hits were last counted, on the session's clock */
	void *index;
	u32 count;
	struct tap *all[TAPS_MAX];
	VECTOR(struct attachment *) attachments;
};

void taps_free(struct taps *taps);

/*
 * Whether values come only from processes that the session's owner could debug. A program's own
 * probes are exempt: they tell what their author chose, as they do through libwisp.
 */
bool taps_are_confined(const struct channel *channel);

/* Gives the tap for @event at @site, new or known. It may take parts of the event. */
int taps_get(struct taps *taps, const struct site *site, struct uprobe_event *event,
	     struct tap **tap);

/* Loads the program and, with @to_run, starts the pump, unless that is done. */
int taps_prepare(struct taps *taps, struct channel *channel, bool to_run);

/* Detaches what is not wanted, records all hits so far, and attaches the rest. */
void taps_apply(struct taps *taps);

#endif
