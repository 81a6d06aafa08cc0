/* SPDX-License-Identifier: MIT */
/*
 * A session: channels, one clock and an output. It is made from, and described as, a session_spec
 * (common/model/session.h). Only the control thread changes it.
 */
#ifndef WISP_CONSUMERD_SESSION_SESSION_H
#define WISP_CONSUMERD_SESSION_SESSION_H

#include "common/base/cpu_set.h"
#include "common/base/map.h"
#include "common/ctf/clock.h"
#include "consumerd/control/loop.h"
#include "consumerd/session/coverage.h"
#include "consumerd/session/tracker.h"
#include "consumerd/sink/trace.h"

#define SESSIONS_MAX 256
#define SESSION_CHANNELS_MAX 64

/* Why events were lost, other than to a full ring. */
struct loss {
	enum loss_cause {
		LOSS_NONE,
		LOSS_SAMPLES, /* perf's own ring overflowed */
		LOSS_STORAGE, /* a packet could not be stored */
		LOSS_PROGRAM, /* a program's event reached no ring */
	} cause;
	int error; /* a positive errno, or 0 */
};

struct session {
	struct cds_list_head link;
	EMBED(session_settings, settings);
	struct peer owner;
	const struct control_client *adopter; /* with whose connection it ends, or NULL */
	struct ctf_clock clock;
	struct cpu_set *consumer_cpus; /* or NULL; see consumerd/session/placement.h */
	struct target *target;	       /* see consumerd/capture/target.h */
	time_t created;
	u64 first_start;     /* on its clock, or 0; no event is older */
	bool being_replaced; /* by the request `load`, which may yet fail */
	bool was_started;
	u64 longest_pause_ns; /* for which a rotation has kept its drainers waiting */

	VECTOR(struct channel *) channels;
	u32 buffers_numbered; /* see `identity` in consumerd/drain/buffer.h */
	struct trackers trackers[DOMAINS];
	struct session_coverage coverage;
	char *tracer_pids;	  /* wisp's own processes, with commas between */
	struct output *output;	  /* or NULL */
	struct sink_trace *trace; /* from the first start, if there is an output */
	struct rotation *rotation;
	struct snapshots *snapshots;

	string_list environment; /* NAME=VALUE; see session_setenv() */
	pthread_mutex_t notes_lock;
	struct map notes; /* a set of lines, under that lock */
	struct loss loss; /* the latest, under that lock */
};

extern struct cds_list_head sessions;

/*
 * Sets up only what channels depend on: settings, owner, clock and notes. A trigger and a recovery
 * need no more, so they take no name, no place in `sessions` and no output.
 */
void session_init(struct session *session, const struct session_settings *settings,
		  const struct peer *owner);
void session_release(struct session *session);

/* Adds one to `sessions`, whole or not at all. */
int session_create(const struct session_spec *spec, const struct peer *owner,
		   struct session **session);
/* If there is a @result, it becomes the session's last status. */
void session_destroy(struct session *session, json_t *result);

/* These two set the error line when they return NULL. With no name, the default channel. */
struct session *session_find(const char *name);
struct channel *session_channel(struct session *session, enum domain domain, const char *name);

int session_add_channel(struct session *session, const struct channel_spec *spec,
			const struct peer *peer, struct channel **channel);
void session_remove_last_channel(struct session *session);

int session_start(struct session *session);
void session_stop(struct session *session);
int session_update(struct session *session);

/* Stores every event so far, if the session has a trace. */
void session_flush(struct session *session);
void session_restate(struct session *session);

static inline u64 session_now(const struct session *session)
{
	return wisp_now(session->clock.cycles);
}

static inline u64 session_since(const struct session *session)
{
	return READ_ONCE(session->first_start) ?: session->clock.created;
}

struct totals session_totals(const struct session *session);
/* Adds its status to the object @json. With @problems, it names rules that record nothing. */
json_t *session_status(struct session *session, bool problems, json_t *json);

/* From any thread: a line for the status and the summary. Each is kept once. */
__printf(2, 3) void session_note(struct session *session, const char *format, ...);

/* From any thread. Returns loss_text(), for a note. */
const char *session_set_loss(struct session *session, enum loss_cause cause, int error);
struct loss session_loss(struct session *session);
/* Static text; NULL for LOSS_NONE. */
const char *loss_text(struct loss loss);

/* The variables that sources want a launched target to have. NULL if it is not set. */
const char *session_getenv(const struct session *session, const char *name);
void session_setenv(struct session *session, const char *name, const char *value);

/* From a draining thread: the totals may have moved. */
void session_progressed(struct session *session);

#define session_for_each_buffer(buffer, session)             \
	vector_for_each(each_channel_, &(session)->channels) \
		cds_list_for_each_entry(buffer, &(*each_channel_)->buffers, link)

#endif
