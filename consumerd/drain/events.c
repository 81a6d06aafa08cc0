// SPDX-License-Identifier: MIT
#include "consumerd/drain/events.h"

#include <urcu/urcu-bp.h>

#include "common/base/error.h"

/* ThreadSanitizer cannot see into liburcu, so it is told what a grace period orders. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define annotate_rcu(order, address) __tsan_##order(address)
#else
#define annotate_rcu(order, address) ((void)0)
#endif

struct event_slot {
	struct ctf_schema *by_id;
	u16 id_in_order;
};

/* Entries only ever go from empty to set. To grow, the table is replaced. */
struct event_table {
	u32 capacity;
	u32 count;
	struct event_slot entries[];
};

static void end_reading(struct events *events)
{
	annotate_rcu(release, events);
	urcu_bp_read_unlock();
}

static void wait_for_readers(struct events *events)
{
	urcu_bp_synchronize_rcu();
	annotate_rcu(acquire, events);
}

static struct event_table *grown(const struct event_table *old, u32 needed)
{
	u32 capacity = max(2 * needed, 64);
	struct event_table *table = zalloc(sizeof(*table) + capacity * sizeof(struct event_slot));

	if (old)
		memcpy(table, old, sizeof(*old) + old->capacity * sizeof(struct event_slot));
	table->capacity = capacity;
	return table;
}

static int insert(struct events *events, u16 id, struct ctf_schema *schema)
{
	struct event_table *table = events->table, *old = table;

	if (!table || id >= table->capacity) {
		table = grown(old, id);
		smp_store_release(&events->table, table);
		if (old)
			wait_for_readers(events);
		free(old);
	}
	if (id == WISP_LONG_HEADER || table->entries[id].by_id)
		return fail(-EEXIST, "event id %u is not free for '%s'", id, schema->name);
	table->entries[table->count].id_in_order = id;
	smp_store_release(&table->entries[id].by_id, schema);
	smp_store_release(&table->count, table->count + 1);
	return 0;
}

int events_add(struct events *events, u16 id, struct ctf_schema *schema)
{
	int error = ctf_schema_check(schema);

	pthread_mutex_lock(&events->adding);
	error = error ?: insert(events, id, schema);
	pthread_mutex_unlock(&events->adding);
	if (error)
		ctf_schema_free(schema);
	return error;
}

void events_free(struct events *events)
{
	for (u32 id = 0; events->table && id < events->table->capacity; id++)
		ctf_schema_free(events->table->entries[id].by_id);
	free(events->table);
}

static const struct ctf_schema *find(struct event_table *table, u16 id)
{
	return table && id < table->capacity ? smp_load_acquire(&table->entries[id].by_id) : NULL;
}

const struct ctf_schema *events_find(struct events *events, u16 id)
{
	const struct ctf_schema *schema;

	urcu_bp_read_lock();
	schema = find(smp_load_acquire(&events->table), id);
	end_reading(events);
	return schema;
}

const struct ctf_schema *events_in_order(struct events *events, u32 index, u16 *id)
{
	const struct ctf_schema *schema = NULL;
	struct event_table *table;

	urcu_bp_read_lock();
	table = smp_load_acquire(&events->table);
	if (table && index < smp_load_acquire(&table->count)) {
		*id = table->entries[index].id_in_order;
		schema = table->entries[*id].by_id;
	}
	end_reading(events);
	return schema;
}

/* Moves past one record, and on to its time. Returns whether it is valid. */
static bool skip_record(struct event_table *table, const struct ctf_schema *contexts,
			struct cursor *rest, u64 *time)
{
	u64 before = *time;
	u16 id = record_take_header(rest, time);
	const struct ctf_schema *schema = find(table, id);

	if (!schema || *time < before)
		return false;
	if (contexts)
		ctf_schema_skip(contexts, rest);
	ctf_schema_skip(schema, rest);
	return !rest->failed;
}

bool events_take_first(struct events *events, const struct ctf_schema *contexts,
		       struct ring_span *span, struct ring_span *first)
{
	struct cursor rest = cursor_over(span->bytes, span->size);
	u64 time = span->begin;
	bool valid;

	urcu_bp_read_lock();
	valid = skip_record(smp_load_acquire(&events->table), contexts, &rest, &time);
	end_reading(events);
	if (!valid || time > span->end || !rest.left || span->count < 2)
		return false;
	*first = (struct ring_span){ span->bytes, rest.at - span->bytes, 1, span->begin, time };
	span->bytes = rest.at;
	span->size = rest.left;
	span->count--;
	span->begin = time;
	return true;
}

bool events_walk(struct events *events, const struct ctf_schema *contexts, struct ring_span *span,
		 struct keep keep)
{
	struct cursor rest = cursor_over(span->bytes, span->size);
	u64 time = span->begin, last = span->end;
	struct event_table *table;
	bool valid = true;

	urcu_bp_read_lock();
	table = smp_load_acquire(&events->table);
	span->size = span->count = 0;
	span->end = span->begin;
	while (rest.left) {
		bool too_early = rest.left > keep.bytes;

		valid = skip_record(table, contexts, &rest, &time) && time <= last;
		if (!valid)
			break;
		too_early |= time <= keep.after;
		if (too_early) {
			span->bytes = rest.at;
			span->begin = time;
		}
		span->size = rest.at - span->bytes;
		span->count += !too_early;
		span->end = time;
	}
	end_reading(events);
	return valid;
}
