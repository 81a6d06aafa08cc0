// SPDX-License-Identifier: MIT
#include "ust/count.h"

#include "core/operand.h"
#include "core/ring_write.h"
#include "ust/clock.h"
#include "ust/filter.h"
#include "ust/system.h"
#include "ust/thread.h"
#include "ust/write.h"

/* A draft lies in a staged record, with room for the marks of texts that are cut. */
_Static_assert(sizeof(struct wisp_cell) + WISP_PROGRAM_KEY_MAX +
			       WISP_KEYS_MAX * sizeof(WISP_CUT_MARK) + 2 * sizeof(u64) <=
		       STAGE_SIZE,
	       "a key fits the stage");

/* Takes a name, and then the context that stands in for a field of that name. */
static bool bind_source(struct cursor *rest, struct wisp_description event,
			struct count_source *source, u64 *contexts)
{
	const char *name = cursor_string(rest);
	u8 context = cursor_get(rest, u8);
	struct wisp_located_field field;

	*source = (struct count_source){};
	if (wisp_description_locate(event, name, &field) &&
	    !(field.type.scalar & WISP_SCALAR_HIDDEN)) {
		*source = (struct count_source){ field.type, field.offset };
	} else if (context < WISP_PROGRAM_CONTEXTS) {
		*source = (struct count_source){ wisp_context(context)->type,
						 wisp_context(context)->offset, true };
		*contexts |= 1ULL << context;
	}
	return source->type.scalar || context == WISP_NO_SOURCE;
}

bool count_bind(struct cursor rest, struct wisp_description event, struct count_binding *binding)
{
	struct wisp_shm_tally published = cursor_get(&rest, struct wisp_shm_tally);
	const struct count_source *value = &binding->numbers[WISP_VALUE];
	u32 fixed = 0;

	*binding = (struct count_binding){ published.tally, published.since, .is_flat = true };
	for (u32 i = 0; i < WISP_NUMBERS; i++)
		if (!bind_source(&rest, event, &binding->numbers[i], &binding->contexts) ||
		    (binding->numbers[i].type.shape != WISP_SHAPE_SCALAR &&
		     (i == WISP_VALUE || binding->numbers[i].type.shape != WISP_SHAPE_STRING)))
			return false;
	for (u32 i = 0; i < min(published.key_count, WISP_KEYS_MAX); i++) {
		struct count_source *key = &binding->keys[binding->key_count];

		if (!bind_source(&rest, event, key, &binding->contexts) ||
		    (key->type.shape == WISP_SHAPE_SEQUENCE &&
		     !(key->type.scalar & WISP_SCALAR_TEXT)))
			return false;
		binding->key_count += !!key->type.scalar;
		binding->is_flat &= key->type.shape == WISP_SHAPE_SCALAR;
		fixed += wisp_type_is_fixed(key->type) ? wisp_type_size(key->type) : 0;
	}
	binding->text_room = WISP_PROGRAM_KEY_MAX - min(fixed, WISP_PROGRAM_KEY_MAX);
	binding->tally.flags |= (value->type.scalar & WISP_SCALAR_SIGNED ? WISP_TALLY_SIGNED : 0) |
				(value->type.scalar & WISP_SCALAR_FLOAT ? WISP_TALLY_REAL : 0);
	return !rest.failed && fixed <= WISP_PROGRAM_KEY_MAX && binding->tally.role &&
	       wisp_tally_valid(&binding->tally);
}

static __always_inline const u8 *place_of(const struct count_source *source, const u8 *arguments)
{
	return (source->is_context ? (const u8 *)&thread.contexts : arguments) + source->offset;
}

static __always_inline const void *pointer_at(const u8 *place)
{
	return (const void *)(uintptr_t)argument_word(place);
}

/* A string stands for its hash, and a real number for the bits of a double. */
static __always_inline u64 number_of(const struct count_source *source, const u8 *arguments)
{
	const u8 *place = place_of(source, arguments);
	struct wisp_value value = {};

	if (unlikely(source->type.shape == WISP_SHAPE_STRING))
		return wisp_hash(pointer_at(place) ?: "", strlen(pointer_at(place) ?: ""));
	if (source->type.scalar)
		wisp_scalar_value(filter_load_word(place, source->type.scalar), source->type.scalar,
				  &value);
	return value.integer;
}

static __noinline u8 *put_items(u8 *to, const struct count_source *key, const u8 *place, u32 *room)
{
	const void *items = key->is_context ? place : pointer_at(place);
	u64 limit = *room + 1, length;

	if (key->type.shape == WISP_SHAPE_ARRAY) {
		length = wisp_type_size(key->type);
		return items ? mempcpy(to, items, length) : (u8 *)memset(to, 0, length) + length;
	}
	if (key->type.shape == WISP_SHAPE_SEQUENCE)
		limit = items ? min(limit, argument_word(place + sizeof(u64))) : 0;
	items = items ?: WISP_NULL_MARK;
	length = strnlen(items, limit);
	/* If another thread has shortened the text since, the copy says where it ends now. */
	to += strnlen(memcpy(to, items, min(length, *room)), min(length, *room));
	if (length > *room)
		to = mempcpy(to, WISP_CUT_MARK, strlen(WISP_CUT_MARK));
	*room -= min(length, *room);
	*to = '\0';
	return to + 1;
}

/* Returns its size. */
static __always_inline u32 put_key(struct wisp_cell *draft, const struct count_binding *binding,
				   const u8 *arguments, bool is_flat)
{
	u32 room = binding->text_room;
	u8 *to = draft->key;

	for (const struct count_source *key = binding->keys;
	     key < binding->keys + binding->key_count; key++) {
		if (is_flat || key->type.shape == WISP_SHAPE_SCALAR) {
			wisp_word_at(to) =
				filter_load_word(place_of(key, arguments), key->type.scalar);
			to += wisp_item_size(key->type);
		} else {
			to = put_items(to, key, place_of(key, arguments), &room);
		}
	}
	return to - draft->key;
}

/*
 * As write_fast(), it stores nothing until the sequence has found the generation unchanged. The
 * ring's count says that the cell's sub-buffer is still open.
 */
static __always_inline bool add_in_place(struct mapped_buffer *buffer, u32 generation, u32 number,
					 const struct wisp_cell *draft, u8 flags, u64 value,
					 u32 *hint)
{
	struct commit commit = { .rseq = thread.rseq, .generation = generation };
	u32 id = READ_ONCE(buffer->ids[number]);
	struct wisp_figures figures;
	struct wisp_cells cells;
	struct ring_handle *handle;
	struct wisp_cell *cell;
	u64 hits;

	if (unlikely(!commit.rseq || !buffer->hints))
		return false;
	commit.cpu = READ_ONCE(commit.rseq->cpu_id);
	if (unlikely(commit.cpu >= buffer->geometry.cpus))
		return false;
	handle = &buffer->handles[commit.cpu];
	commit.ring = smp_load_acquire(&handle->ring);
	if (unlikely(!commit.ring || !id))
		return false;
	commit.count = smp_load_acquire(&commit.ring->count);
	commit.current_generation = buffer->generation;
	cells = cells_of(buffer, handle, &buffer->hints[commit.cpu],
			 &commit.ring->mark[commit.count & 1]);
	cell = wisp_cell_find(&cells, id - 1, draft, hint);
	if (unlikely(!cell))
		return false;
	hits = smp_load_acquire(&cell->hits);
	figures = wisp_figures_add(flags, &cell->figures[hits & 1], value);
	return arch_commit_hit(&commit, &cell->hits, hits, &cell->figures[~hits & 1], figures);
}

bool count_fast(const struct event_route *route, const u8 *arguments, u32 generation)
{
	const struct count_binding *binding = arena_at(route->first.count);
	struct mapped_buffer *buffer =
		smp_load_acquire(&buffers[WISP_RINGS_RSEQ][route->first.slot]);
	u8 room[WISP_CELL_SOUGHT_MAX] __aligned(8);
	struct wisp_cell *draft = (void *)room;
	u32 key_size, hint;
	u64 value;

	if (unlikely(!buffer) ||
	    (binding->contexts && !thread_knows(binding->contexts, generation)))
		return false;
	key_size = put_key(draft, binding, arguments, true);
	wisp_word_at(draft->key + key_size) = 0;
	value = number_of(&binding->numbers[WISP_VALUE], arguments);
	wisp_draft_name(draft, &binding->tally, key_size, value);
	return add_in_place(buffer, generation, route->number, draft, binding->tally.flags, value,
			    &hint);
}

static int write_cell(struct mapped_buffer *buffer, const struct event_route *route,
		      struct staged_record *record, u32 generation)
{
	struct wisp_cell *draft = (void *)record->stage;

	record->description =
		arena_at(((const struct argument_layout *)arena_at(route->layout))->description);
	record->number = route->number;
	record->size = wisp_cell_size(draft->key_size) - sizeof(draft->header);
	record->pieces[PIECE_CONTEXTS] = (struct record_piece){ draft };
	record->pieces[PIECE_FIELDS] = (struct record_piece){ &draft->unused, record->size };
	record->end = record->pieces + PIECE_FIELDS + 1;
	return write_slow(buffer, record, generation);
}

/* The pin keeps the table that of this channel. Gives an enum wisp_timed, or an error. */
static int time_hit(struct mapped_buffer *buffer, const struct route_target *target,
		    struct wisp_cell *draft, u32 key_size, struct wisp_timing *timing,
		    u32 generation)
{
	const struct count_binding *binding = arena_at(target->count);
	struct ring_handle *handle = &buffer->handles[thread_cpu() % buffer->geometry.cpus];
	int result = buffer_pin(buffer, handle, target->slot, generation) ?:
			     buffer_open_timers(buffer, handle);

	if (!result && !thread.rseq && !thread_find_rseq() && thread.no_clock)
		result = -ETIME;
	if (!result) {
		timing->now = clock_of_channel(&buffer->channel, buffer->channel.cycles);
		result =
			wisp_draft(draft, key_size, &binding->tally, &buffer->file->timers, timing);
	}
	buffer_unpin(handle);
	return result == WISP_TIMED_LOST ? -ENOBUFS : result;
}

int count_slow(const struct event_route *route, const struct route_target *target,
	       const u8 *arguments, struct staged_record *record, u32 generation,
	       const void *caller)
{
	struct mapped_buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][target->slot]);
	const struct count_binding *binding = arena_at(target->count);
	const struct wisp_tally *tally = &binding->tally;
	struct wisp_cell *draft = (void *)record->stage;
	struct wisp_timing timing = { .since = binding->since };
	u32 key_size, hint = 0;
	int result;

	if (binding->contexts)
		thread_update(binding->contexts, generation, caller);
	for (u32 i = 0; i < WISP_NUMBERS; i++)
		timing.numbers[i] = number_of(&binding->numbers[i], arguments);
	if (wisp_is_real(tally->flags) && __builtin_isnan(wisp_real(timing.numbers[WISP_VALUE])))
		return 0;
	key_size = put_key(draft, binding, arguments, false);
	if (!buffer)
		result = process_generation() == generation ? -ENOMEM : -ESTALE;
	else if (tally->role == WISP_ROLE_COUNT)
		result = wisp_draft(draft, key_size, tally, NULL, &timing);
	else
		result = time_hit(buffer, target, draft, key_size, &timing, generation);
	if (result < 0 && result != -ESTALE)
		process_lose(target->slot, result);
	if (result != WISP_TIMED_PAIR)
		return result == -ESTALE ? result : 0;
	if (wisp_cell_is_sought(tally, draft->key_size) &&
	    add_in_place(buffer, generation, route->number, draft, tally->flags,
			 timing.numbers[WISP_VALUE], &hint))
		return 0;
	wisp_draft_fill(draft, timing.numbers[WISP_VALUE]);
	record->tally = tally;
	record->hint = hint;
	result = write_cell(buffer, route, record, generation);
	if (!result || tally->role == WISP_ROLE_COUNT)
		return result;
	process_lose(target->slot, result); /* its start is gone, so it cannot be tried again */
	return 0;
}
