/* SPDX-License-Identifier: MIT */
/*
 * A uprobe here is one breakpoint with one event's fields. Rules that ask for the same share it, so
 * that a hit is recorded once. A channel's set keeps its uprobes, attached or not, until the end.
 * uprobes.c attaches them, and hits.c records their hits.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_UPROBES_H
#define WISP_CONSUMERD_SOURCE_UPROBE_UPROBES_H

#include "consumerd/capture/recorder.h"
#include "consumerd/source/uprobe/program.h"

#define UPROBES_MAX HIT_IDS_MAX

struct uprobe {
	const struct image *image; /* borrowed */
	u32 rank;		   /* its site's */
	struct breakpoint breakpoint;
	struct uprobe_event event;	 /* its schema goes to the buffer at the first attach */
	const struct ctf_schema *schema; /* NULL if it gives no event */
	struct uprobe_attachment *attachment; /* or NULL */
	char *refusal;			      /* the kernel's, or NULL */
	struct recorder_filters wanted;	      /* for the next uprobes_apply(); empty for off */

	/* Under READER_GUARD. */
	struct recorder_filters filters;
	u64 hits;
};

typedef VECTOR(struct uprobe *) uprobe_list;

/* Zeroed is empty. The owner sets `is_fallback` and `observer.mapped` before uprobes_prepare(). */
struct uprobe_set {
	bool is_fallback; /* so it skips the processes in which libwisp records */
	struct task_observer observer;

	struct uprobe_program program;
	size_t program_contexts; /* how many the channel had when the program was loaded */
	struct map by_identity;	 /* it owns the uprobes */
	u32 count;
	struct uprobe *all[UPROBES_MAX]; /* by the id of their events */
	VECTOR(struct uprobe_attachment *) attachments;

	/* For hits.c, from the first start. */
	struct recorder recorder;
	struct record_queue queue;
	struct evlist wakeups;
	struct evsel mmap_event;
	s64 clock_lead; /* of perf's clock over the hits' */
	u64 counted_at; /* when lost hits were last counted, on the session's clock */
};

void uprobes_free(struct uprobe_set *set);

/*
 * Whether values come only from processes that the session's owner could debug. A program's own
 * probes are exempt: they give what their author chose, as they do through libwisp.
 */
bool uprobes_are_confined(const struct channel *channel);

/* Gives the uprobe for @event at @site, new or known. It may take parts of the event. */
int uprobes_get(struct uprobe_set *set, const struct site *site, struct uprobe_event *event,
		struct uprobe **uprobe);

/* Loads the program and, with @to_run, starts to read its hits, unless that is done. */
int uprobes_prepare(struct uprobe_set *set, struct channel *channel, bool to_run);

/* Detaches what is not wanted, records all hits so far, and attaches the rest. */
void uprobes_apply(struct uprobe_set *set);

/* Whether BPF has filtered out a hit of it. */
static inline bool uprobe_was_refused(const struct uprobe_set *set, const struct uprobe *uprobe)
{
	union uprobe_cookie cookie = { uprobe->breakpoint.cookie };

	return cookie.has_event && READ_ONCE(set->program.shared->has_refused[cookie.id]);
}

/* In hits.c. Stopping does nothing unless it has started. */
int hits_start(struct uprobe_set *set, struct channel *channel);
void hits_stop(struct uprobe_set *set);

#endif
