/* SPDX-License-Identifier: MIT */
/*
 * A buffer connects a source to a trace. It has the source's rings, the types of their events, and
 * a drainer thread for each group of CPUs, which passes records to the buffer's writer
 * (consumerd/sink/trace.h). A source creates it from a buffer_spec, declares its events, fills the
 * rings and destroys it. Flush, live view, rotation and snapshot need nothing more from the source.
 */
#ifndef WISP_CONSUMERD_DRAIN_BUFFER_H
#define WISP_CONSUMERD_DRAIN_BUFFER_H

#include "consumerd/drain/drainer.h"
#include "consumerd/drain/events.h"
#include "consumerd/drain/holes.h"
#include "consumerd/drain/topology.h"
#include "consumerd/sink/trace.h"

struct buffer_spec {
	const char *folder; /* of its sub-trace, such as "kernel"; copied */
	const char *domain; /* for the metadata: "kernel", "ust" or another constant */
	struct wisp_geometry geometry;
	struct ctf_schema *contexts; /* or NULL; the buffer takes it */

	/*
	 * The rings, laid out as core/ring.h says, which the source unmaps after buffer_destroy().
	 * With NULL the buffer makes its own, for buffer_write().
	 */
	void *rings;
	/* For rings that lie otherwise: sets a reader's `ring`, `data` and `data_size`. */
	void (*locate)(struct buffer *buffer, u32 ring, struct ring_reader *reader);
	/* With such rings, give one of these two, for drainers to wait until a batch is full. */
	struct wisp_doorbell *doorbells; /* one for each group */
	/* Returns a new descriptor, readable while a ring of these CPUs has an unread batch. */
	int (*watch)(struct buffer *buffer, const struct cpu_set *cpus);
	int fd; /* for the source's use */

	const u64 *in_use; /* optional: a bit for each ring that may be looked at */
	const u32 *silent; /* optional: set while some writer cannot wake us */
	bool counts;	   /* they hold cells; see cells.h */
	bool foreign;	   /* another user writes them, so check every record */
	/* Optional. Declares new event types. Any drainer calls it before storing records. */
	void (*catch_up)(struct buffer *buffer);
	/* Optional. Called under a drainer's lock, whenever it has woken. */
	void (*tend)(struct drainer *drainer);
	void *data;
	/*
	 * The high half of its streams' ids, by which readers know them in any chunk or snapshot.
	 * Only rings that outlive the daemon need to bring one.
	 */
	u32 identity;
};

struct buffer {
	struct buffer_spec spec;
	struct channel *channel;
	struct cds_list_head link;
	struct events events;
	struct cells *cells;		    /* or NULL */
	u64 since;			    /* none of its events is older */
	struct holes *holes;		    /* for each ring; see buffer_lose_between() */
	struct snapshot_end *snapshot_ends; /* see tail_end_snapshots() */

	struct ring_reader *readers;
	struct drainer *drainers; /* by group */
	struct writer *writer;	  /* NULL while there is no trace; changes under all their locks */
	struct wisp_doorbell *own_doorbells; /* if it has made its own rings */
};

#define buffer_for_each_drainer(drainer, buffer)           \
	for (struct drainer *drainer = (buffer)->drainers; \
	     drainer < (buffer)->drainers + topology()->groups; drainer++)

/* These are for the control thread. Destroying drains what is left, and takes NULL too. */
int buffer_create(struct channel *channel, const struct buffer_spec *spec, struct buffer **buffer);
void buffer_destroy(struct buffer *buffer);
/* Tries again where the thread of a group that was idle could not be started. */
void buffer_start_other_drainers(struct buffer *buffer);

/* From any thread, before the first such record is written. Takes the schema, even on failure. */
static inline int buffer_declare(struct buffer *buffer, u16 id, struct ctf_schema *schema)
{
	return events_add(&buffer->events, id, schema);
}

/* The ring to name for a loss on an unknown CPU. Readers apply ring 0's losses to all CPUs. */
#define BUFFER_EVERY_CPU 0

/*
 * From any thread: counts events that never reached the ring. They happened from @begin to @end on
 * the session's clock. Reports call that time unknown, so it should be short, but never too short.
 */
void buffer_lose_between(struct buffer *buffer, u32 ring, u64 count, u64 begin, u64 end);
/* The same for losses at an unknown time: from the session's first start until now. */
void buffer_lose(struct buffer *buffer, u32 ring, u64 count);

/*
 * Writes a record to a buffer that made its own rings, from one thread at a time for each ring.
 * @bytes is the contexts and then the fields. A @time before the ring's last is raised to it. If
 * the ring is full, the caller's thread drains it first. So an event is lost here only in a flight
 * recorder, or if it is larger than a sub-buffer.
 */
void buffer_write(struct buffer *buffer, u32 ring, u16 id, u64 time, const void *bytes, u32 size);

/* The rest is for sessions. */
void buffer_add_hole(struct buffer *buffer, u32 ring, struct hole hole);
void buffer_lock(struct buffer *buffer); /* takes all its drainers' locks */
void buffer_unlock(struct buffer *buffer);
void buffer_wake(struct buffer *buffer);
void buffer_settle(struct buffer *buffer); /* stores any metadata and loss counts that wait */
void buffer_flush(struct buffer *buffer);  /* drains every committed record, and settles */
bool buffer_is_drained(const struct buffer *buffer);
bool buffer_ring_in_use(const struct buffer *buffer, u32 ring);
/* The unread bytes of the fullest ring: now, and at most since the last call. */
u64 buffer_usage(struct buffer *buffer);
u64 buffer_take_peak_usage(struct buffer *buffer);

static inline u32 buffer_group_of(const struct buffer *buffer, u32 ring)
{
	return topology()->group_of[ring % buffer->spec.geometry.cpus];
}

static inline u64 buffer_stream_id(const struct buffer *buffer, u32 ring)
{
	return (u64)buffer->spec.identity << 32 | ring;
}

#endif
