// SPDX-License-Identifier: MIT
#include "ust/record.h"

#define NUL_FILLER '?'
/* A sequence without a _cut field is never cut: at this size, no usual ring takes the record. */
#define UNMARKED_BYTES_MAX (64 << 20)

struct gatherer {
	struct staged_record *record;
	u8 *run; /* the start of what is staged but not yet a piece */
	u8 *at;
	u32 spare;
};

static __always_inline void add_piece(struct staged_record *record, const void *from, u32 size,
				      u8 filler)
{
	*record->end++ = (struct record_piece){ from, size, filler };
	record->size += size;
}

static __always_inline void end_run(struct gatherer *gatherer)
{
	add_piece(gatherer->record, gatherer->run, gatherer->at - gatherer->run, 0);
	gatherer->run = gatherer->at;
}

static __always_inline void add_number(struct gatherer *gatherer, u64 value, u32 size)
{
	memcpy(gatherer->at, &value, sizeof(value));
	gatherer->at += size;
}

static __always_inline void add_bytes(struct gatherer *gatherer, const void *from, u32 size,
				      u8 filler)
{
	if (size > gatherer->spare) {
		end_run(gatherer);
		add_piece(gatherer->record, from, size, filler);
		return;
	}
	memcpy(gatherer->at, from, size);
	/* If another thread has shortened the string since, this is where it ends now. */
	gatherer->at += filler ? strnlen((char *)gatherer->at, size) : size;
	gatherer->spare -= size;
}

static __always_inline void add_string(struct gatherer *gatherer, const char *string)
{
	size_t length = strnlen(string, WISP_FIELD_BYTES_MAX + 1);

	add_bytes(gatherer, string, min(length, WISP_FIELD_BYTES_MAX), NUL_FILLER);
	if (length > WISP_FIELD_BYTES_MAX) {
		memcpy(gatherer->at, WISP_CUT_MARK, strlen(WISP_CUT_MARK));
		gatherer->at += strlen(WISP_CUT_MARK);
	}
	*gatherer->at++ = '\0';
}

static __always_inline void add_sequence(struct gatherer *gatherer, const struct wisp_type *type,
					 const void *items, u64 count)
{
	u32 item_size = wisp_item_size(*type);
	u64 limit = (type->count ? UNMARKED_BYTES_MAX : WISP_FIELD_BYTES_MAX) >>
		    __builtin_ctz(item_size);
	u64 kept = items ? min(count, limit) : 0;

	add_number(gatherer, kept, type->count ?: sizeof(u16));
	if (kept)
		add_bytes(gatherer, items, kept * item_size, 0);
	if (!type->count)
		add_number(gatherer, kept < count, sizeof(u8));
}

/* Recorded in place of a NULL array. It is never written, so it takes no memory. */
static u8 zeros[WISP_ARRAY_BYTES_MAX];

void record_gather(struct staged_record *record, const struct event_route *route,
		   const u8 *arguments)
{
	const struct argument_layout *layout = arena_at(route->layout);
	struct gatherer gatherer = { record, record->stage, record->stage, STAGE_SPARE };

	record->description = arena_at(layout->description);
	record->number = route->number;
	record->size = 0;
	record->contexts_checked = false;
	record->tally = NULL;
	record->end = record->pieces + PIECE_FIELDS;
	if (layout->flat) {
		add_piece(record, arguments, route->size, 0);
		return;
	}
	for (const struct wisp_located_field *field = layout->fields;
	     field < layout->fields + layout->field_count; field++) {
		u64 word = argument_word(arguments + field->offset);
		const void *address = (const void *)(uintptr_t)word;
		u32 size = wisp_item_size(field->type);

		if (field->type.scalar & WISP_SCALAR_HIDDEN)
			continue;
		if (field->type.shape == WISP_SHAPE_SCALAR)
			add_number(&gatherer, word, size);
		else if (field->type.shape == WISP_SHAPE_STRING)
			add_string(&gatherer, address ?: WISP_NULL_MARK);
		else if (field->type.shape == WISP_SHAPE_ARRAY)
			add_bytes(&gatherer, address ?: zeros, field->type.count * size, 0);
		else
			add_sequence(&gatherer, &field->type, address,
				     argument_word(arguments + field->offset + sizeof(u64)));
	}
	end_run(&gatherer);
}
