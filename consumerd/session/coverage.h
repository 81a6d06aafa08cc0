/* SPDX-License-Identifier: MIT */
/*
 * What a session was recording when, for the metadata: a list of periods for each top folder of its
 * sub-traces. See "Coverage" in doc/trace-format.md. Only the control thread changes it,
 * and never while a helper thread stores that session's snapshot.
 */
#ifndef WISP_CONSUMERD_SESSION_COVERAGE_H
#define WISP_CONSUMERD_SESSION_COVERAGE_H

#include "common/base/json.h"
#include "common/base/map.h"

#define COVERAGE_PROGRAMS "ust" /* the folder whose rings outlive a daemon */

struct session;
struct rule;

typedef json_t coverage_rules;

struct session_coverage {
	struct map folders; /* of struct folder_coverage, by name */
	u32 depth;	    /* of changes under way */
	u64 began;	    /* the outermost; 0 if the session had not started by then */
};

/* Around whatever may change what is recorded. They nest. The end updates the metadata. */
void coverage_begin_change(struct session *session);
void coverage_end_change(struct session *session);

/* A new chunk needs only the periods that go on. */
void coverage_forget_past(struct session *session);
void coverage_free(struct session *session);

/* The JSON array of a top folder's periods, which is made if need be. Borrowed. */
json_t *coverage_periods(struct session *session, const char *folder);

/* For the sub-trace in @folder, within its trace. The caller frees it. */
char *coverage_text(const struct session *session, const char *folder);

/* For a source's `coverage`. @events are patterns; @filter may be NULL. Both are copied. */
void coverage_add(coverage_rules *rules, const char *events, const char *filter);
/* Likewise for a rule whose pattern is over the names as recorded. */
void coverage_add_rule(coverage_rules *rules, const struct rule *rule);

#endif
