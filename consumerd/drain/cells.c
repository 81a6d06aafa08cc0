// SPDX-License-Identifier: MIT
#include "consumerd/drain/cells.h"

#include "common/base/guard.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/drain/drain.h"
#include "consumerd/drain/row_class.h"
#include "consumerd/session/budget.h"

#define LATCH_TRIES 1000

struct cell_seen {
	u64 hits, sum;
};

int cells_open(struct buffer *buffer)
{
	struct buffer_spec rows = { COUNTS_FOLDER, COUNTS_FOLDER,
				    budget_row_rings(buffer->channel) };
	struct cells *cells = buffer->cells = zalloc(sizeof(*cells));

	cells->rings = zalloc(wisp_ring_total(&buffer->spec.geometry) * sizeof(*cells->rings));
	if (!buffer->spec.rings)
		cells->timers = zalloc_apart(struct wisp_timers, 1);
	return buffer_create(buffer->channel, &rows, &cells->rows);
}

void cells_close(struct buffer *buffer)
{
	autofree struct cells *cells = steal(buffer->cells);

	if (!cells)
		return;
	buffer_destroy(cells->rows);
	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		free(cells->rings[ring].seen.items);
		free(cells->rings[ring].hints);
	}
	map_free(&cells->classes);
	free(cells->rings);
	free(cells->timers);
}

/* Or NULL, if the cell names no event or no rule, or they do not fit each other. */
static const struct row_class *class_of(struct buffer *buffer, u16 id, u16 rule)
{
	struct cells *cells = buffer->cells;
	u32 key = id << 16 | rule;
	GUARD(&cells->lock);
	struct row_class *class = map_look(&cells->classes, key), made;
	const struct ctf_schema *event = class ? NULL : events_find(&buffer->events, id);
	const struct count_spec *count =
		event ? counting_spec(buffer->channel->counting, rule) : NULL;
	struct ctf_schema *schema = count ? row_class_make(event, count, &made) : NULL;

	if (!schema)
		return class;
	made.id = cells->class_count;
	if (cells->class_count == WISP_LONG_HEADER || buffer_declare(cells->rows, made.id, schema))
		return NULL;
	cells->class_count++;
	class = map_get(&cells->classes, key, struct row_class);
	*class = made;
	return class;
}

/* Returns false if the writer kept changing it. */
static bool read_figures(const struct wisp_cell *cell, u64 *hits, struct wisp_figures *figures)
{
	for (u32 try = 0; try < LATCH_TRIES; try++) {
		const struct wisp_figures *copy;

		*hits = smp_load_acquire(&cell->hits);
		copy = &cell->figures[*hits & 1];
		*figures = (struct wisp_figures){ READ_ONCE(copy->sum), READ_ONCE(copy->min),
						  READ_ONCE(copy->max) };
		smp_rmb();
		if (READ_ONCE(cell->hits) == *hits)
			return true;
	}
	return false;
}

/* One pass over a ring. */
struct cell_reading {
	struct buffer *buffer;
	u32 cpu;
	u64 now;
	u64 hits;
	struct text row;
};

static void add_to_series(struct counting *counting, const struct row_class *class, u16 rule,
			  const struct text *row)
{
	GUARD(&counting->lock);

	series_add(&counting->series, class, rule, row);
}

/* @name is a copy of the cell's, which a program could change. Returns whether it is valid. */
static bool write_row(struct cell_reading *reading, const struct wisp_cell *cell,
		      const struct wisp_cell *name, struct cell_seen *seen)
{
	const struct row_class *class;
	struct wisp_figures figures;
	struct cell_seen now;

	if (READ_ONCE(cell->hits) == seen->hits || !read_figures(cell, &now.hits, &figures))
		return true;
	class = class_of(reading->buffer, name->header.id, name->rule);
	reading->row.length = 0;
	text_add(&reading->row, cell->key, name->key_size);
	if (!class || now.hits - seen->hits >= WISP_LOST_MAX ||
	    !row_key_is_valid(class, &reading->row))
		return false;
	now.sum = figures.sum;
	figures.sum = class->is_real ? wisp_real_bits(wisp_real(now.sum) - wisp_real(seen->sum)) :
				       now.sum - seen->sum;
	row_add_figures(class, &reading->row, now.hits - seen->hits, figures, name->bucket);
	buffer_write(reading->buffer->cells->rows, reading->cpu, class->id, reading->now,
		     reading->row.bytes, reading->row.length);
	add_to_series(reading->buffer->channel->counting, class, name->rule, &reading->row);
	reading->hits += now.hits - seen->hits;
	*seen = now;
	return true;
}

/* The span starts with its sub-buffer. Returns false if it is damaged. */
static bool write_rows(struct cell_reading *reading, struct cell_ring *ring,
		       const struct ring_span *span)
{
	struct cursor rest = cursor_over(span->bytes, span->size);

	for (size_t number = 0; rest.left; number++) {
		const struct wisp_cell *cell = (const void *)rest.at;
		struct wisp_cell name;

		if (rest.left < sizeof(name) || (uintptr_t)cell % sizeof(u64))
			return false;
		name.header = cell->header;
		name.name = READ_ONCE(cell->name);
		if (name.key_size > rest.left ||
		    !cursor_take(&rest, wisp_cell_size(name.key_size)) ||
		    !write_row(reading, cell, &name, vector_reach(&ring->seen, number)))
			return false;
	}
	return true;
}

/* The reader stays at the start of the open sub-buffer. It returns whether that is whole. */
static bool read_spans(struct cell_reading *reading, u32 number, bool all)
{
	struct buffer *buffer = reading->buffer;
	struct ring_reader *reader = &buffer->readers[number];
	struct cell_ring *ring = &buffer->cells->rings[number];
	struct ring_span span;
	bool whole = true;

	for (u32 done = 0; done < drain_spans_in_a_lap(reader->shape) &&
			   ring_peek(reader, all, drain_horizon(buffer), &span);
	     done++) {
		if (buffer->spec.catch_up)
			buffer->spec.catch_up(buffer);
		whole &= !span.damaged && write_rows(reading, ring, &span);
		if (span.size && !ring_span_is_sealed(&span))
			break;
		ring_advance(reader, &span);
		ring_release(reader);
		if (span.size || span.damaged)
			ring->seen.count = 0;
	}
	return whole;
}

static void drain_cells(struct buffer *buffer, u32 number, bool all)
{
	struct cell_ring *ring = &buffer->cells->rings[number];
	struct session *session = buffer->channel->session;
	struct cell_reading reading = { buffer, number % buffer->spec.geometry.cpus,
					session_now(session) };
	struct wisp_seal state = { .count = ring->count, .lost = ring->lost };

	ring_state(&buffer->readers[number], &state);
	if (!read_spans(&reading, number, all)) {
		drain_note_gap_between(buffer->cells->rows, reading.cpu, ring->read_at,
				       reading.now);
		session_note(session, "the counts of '%s' were damaged; the trace marks the gaps",
			     buffer->spec.folder);
	}
	if (state.lost > ring->lost && state.lost < WISP_LOST_MAX)
		buffer_lose_between(buffer->cells->rows, reading.cpu, state.lost - ring->lost,
				    ring->read_at, session_now(session));
	ring->count = state.count;
	ring->lost = max(ring->lost, state.lost);
	ring->read_at = reading.now;
	__atomic_add_fetch(&buffer->channel->counting->hits, reading.hits, __ATOMIC_RELAXED);
	text_free(&reading.row);
}

void cells_drain(struct drainer *drainer, bool all)
{
	struct buffer *buffer = drainer->buffer, *rows = buffer->cells->rows;

	vector_for_each(ring, &drainer->rings)
		if (buffer_ring_in_use(buffer, *ring))
			drain_cells(buffer, *ring, all || cells_are_due(buffer, *ring));
	if (all && buffer_is_drained(rows)) {
		GUARD(&rows->drainers[drainer->group].lock);

		drain_group(&rows->drainers[drainer->group], true);
	}
}

bool cells_are_due(const struct buffer *buffer, u32 ring)
{
	return buffer->cells && buffer->channel->session->mode == MODE_COUNT &&
	       READ_ONCE(buffer->readers[ring].ring->count) != buffer->cells->rings[ring].count;
}

void cells_count(struct buffer *buffer, u32 number, u16 id, const struct wisp_tally *tally,
		 struct wisp_timing *timing, struct wisp_cell *draft, u32 key_size)
{
	const struct ring_reader *reader = &buffer->readers[number];
	struct cell_ring *ring = &buffer->cells->rings[number];
	struct wisp_cells cells = { ring->hints = ring->hints ?: zalloc(sizeof(*ring->hints)),
				    .head = reader->ring->mark[reader->ring->count & 1].head,
				    wisp_subbuf_size(reader->shape) };
	struct wisp_cell *cell = NULL;
	enum wisp_timed timed;
	u32 hint = 0;

	timing->since = READ_ONCE(buffer->channel->counting->started);
	timed = wisp_draft(draft, key_size, tally, buffer->cells->timers, timing);
	if (timed == WISP_TIMED_LOST)
		buffer_lose_between(buffer, number, 1, timing->now, timing->now);
	if (timed != WISP_TIMED_PAIR)
		return;
	cells.open = (u8 *)reader->data + (cells.head & (reader->data_size - cells.subbuf_size));
	if (wisp_cell_is_sought(tally, draft->key_size))
		cell = wisp_cell_find(&cells, id, draft, &hint);
	if (cell) {
		wisp_cell_add(cell, tally->flags, timing->numbers[WISP_VALUE]);
		return;
	}
	wisp_draft_fill(draft, timing->numbers[WISP_VALUE]);
	buffer_write(buffer, number, id, timing->now, &draft->unused,
		     wisp_cell_size(draft->key_size) - sizeof(draft->header));
	wisp_hint_set(ring->hints, hint,
		      reader->ring->mark[reader->ring->count & 1].head -
			      wisp_cell_size(draft->key_size));
	if (tally->flags & WISP_TALLY_AT_ONCE)
		doorbell_ring(&buffer->own_doorbells[buffer_group_of(buffer, number)]);
}
