// SPDX-License-Identifier: MIT
#include "common/ctf/compress/columns.h"
#include "core/ring.h"

#define NUMBER_BYTES_MAX 10
#define COLUMN_BYTES_FIRST 256
#define COLUMN_BYTES_KEPT (256 << 10)

enum {
	CONTENTS,
	KINDS,
	FIRST_OF_A_KIND
};

struct split_column {
	u8 *at;
	u8 *limit;    /* a number fits at any place up to here */
	u64 previous; /* the last value, or the last blob's size */
	u32 width;
	const u8 *previous_blob;
	const struct ctf_field *field;
	u8 *start;
};

struct splitter {
	VECTOR(struct split_column) columns; /* their memory serves the next packet too */
	size_t used;
	VECTOR(struct record_kind) kinds;
	u16 kind_of_id[1 << 16]; /* counts from 1 */
};

struct splitter *splitter_new(void)
{
	return zalloc(sizeof(struct splitter));
}

void splitter_free(struct splitter *splitter)
{
	vector_for_each(column, &splitter->columns)
		free(column->start);
	free(splitter->columns.items);
	free(splitter->kinds.items);
	free(splitter);
}

static __noinline void grow(struct split_column *column, size_t more)
{
	size_t size = column->at - column->start, room = 2 * size + more + COLUMN_BYTES_FIRST;

	column->start = resize(column->start, room + NUMBER_BYTES_MAX, 1);
	column->at = column->start + size;
	column->limit = column->start + room;
}

static __always_inline void put_number(struct split_column *column, u64 number)
{
	u8 *at;

	if (unlikely(column->at > column->limit))
		grow(column, 0);
	for (at = column->at; number > 0x7f; number >>= 7)
		*at++ = number | 0x80;
	*at = number;
	column->at = at + 1;
}

static void add_column(struct splitter *splitter, const struct ctf_field *field)
{
	bool scalar = field && field->type.shape == WISP_SHAPE_SCALAR;
	u32 width = scalar ? field->type.scalar & WISP_SCALAR_SIZE : COLUMN_BLOB;
	struct split_column *column;

	if (splitter->used == splitter->columns.count)
		vector_add(&splitter->columns);
	column = &splitter->columns.items[splitter->used++];
	*column = (struct split_column){ .start = column->start,
					 .at = column->start,
					 .limit = column->limit,
					 .width = width,
					 .field = field };
	if (!column->start || column->limit - column->start > COLUMN_BYTES_KEPT)
		grow(column, 0);
}

static __noinline bool add_kind(struct splitter *splitter, const struct record_types *types, u16 id)
{
	const struct ctf_schema *schemas[] = { types->contexts, types->find(types->data, id) };
	struct record_kind kind = { id, splitter->used };

	if (!schemas[1])
		return false;
	add_column(splitter, NULL);
	for (size_t i = !types->contexts; i < ARRAY_SIZE(schemas); i++)
		vector_for_each(field, &schemas[i]->fields)
			add_column(splitter, field);
	kind.end = splitter->used;
	*vector_add(&splitter->kinds) = kind;
	splitter->kind_of_id[id] = splitter->kinds.count;
	return splitter->used <= COLUMNS_MAX;
}

/* A sequence's length is the last value of the column before it. */
static __noinline const u8 *put_blob(struct split_column *column, const u8 *at, const u8 *end)
{
	struct cursor rest = cursor_over(at, end - at);
	size_t size;

	ctf_field_skip(column->field, column[-1].previous, &rest);
	if (rest.failed)
		return NULL;
	size = rest.at - at;
	if (size && size == column->previous && !memcmp(at, column->previous_blob, size)) {
		put_number(column, 0);
		return rest.at;
	}
	put_number(column, size + 1);
	if (column->limit - column->at < (ptrdiff_t)size)
		grow(column, size);
	column->at = mempcpy(column->at, at, size);
	column->previous = size;
	column->previous_blob = at;
	return rest.at;
}

static __always_inline u64 peek_word(const u8 *at, const u8 *end)
{
	u64 word = 0, tail = 0;

	if (likely(end - at >= (ptrdiff_t)sizeof(word))) {
		memcpy(&word, at, sizeof(word));
		return word;
	}
	memcpy(&tail, at, end - at);
	return tail;
}

static __always_inline const u8 *put_scalar(struct split_column *column, const u8 *at,
					    const u8 *end, int width)
{
	int unused = 64 - 8 * width;
	u64 value = 0;
	s64 step;

	if (unlikely(width > end - at))
		return NULL;
	memcpy(&value, at, width);
	step = (s64)((value - column->previous) << unused) >> unused;
	column->previous = value;
	put_number(column, (u64)step << 1 ^ step >> 63);
	return at + width;
}

/*
 * Returns the end of the field, or NULL if that is past @end. With a branch for each width, the CPU
 * guesses where the next record starts, instead of waiting for four loads in a row to tell it.
 */
static __always_inline const u8 *put_field(struct split_column *column, const u8 *at, const u8 *end)
{
	if (column->width == sizeof(u64))
		return put_scalar(column, at, end, sizeof(u64));
	if (column->width == sizeof(u32))
		return put_scalar(column, at, end, sizeof(u32));
	if (column->width == COLUMN_BLOB)
		return put_blob(column, at, end);
	if (column->width == sizeof(u16))
		return put_scalar(column, at, end, sizeof(u16));
	return put_scalar(column, at, end, sizeof(u8));
}

static bool put_records(struct splitter *splitter, const struct record_types *types, const u8 *at,
			const u8 *end)
{
	struct split_column *kinds = NULL, *times = NULL, *last = NULL;
	u32 last_id = -1, number = 0;

	for (u64 time = 0; at < end;) {
		u64 word = peek_word(at, end), step;
		bool is_long = (u16)word == WISP_LONG_HEADER;
		u16 id = is_long ? word >> 16 : word;

		if (end - at <
		    (ptrdiff_t)(is_long ? sizeof(struct wisp_long_header) : WISP_SHORT_HEADER_SIZE))
			return false;
		if (unlikely(is_long)) {
			step = peek_word(at + offsetof(struct wisp_long_header, time), end) - time;
			at += sizeof(struct wisp_long_header);
		} else {
			step = ((word >> 16) - time) & ((1 << WISP_SHORT_TIME_BITS) - 1);
			at += WISP_SHORT_HEADER_SIZE;
		}
		time += step;
		/* Records come in runs of a kind, for which this saves a chain of four loads. */
		if (id != last_id) {
			if (unlikely(!splitter->kind_of_id[id]) && !add_kind(splitter, types, id))
				return false;
			last_id = id;
			number = splitter->kind_of_id[id] - 1;
			kinds = &splitter->columns.items[KINDS];
			times = &splitter->columns.items[splitter->kinds.items[number].first];
			last = &splitter->columns.items[splitter->kinds.items[number].end - 1];
		}
		put_number(kinds, number << 1 | is_long);
		put_number(times, step);
		for (struct split_column *column = times + 1; column <= last; column++)
			if (unlikely(!(at = put_field(column, at, end))))
				return false;
	}
	return true;
}

static void put_contents(struct splitter *splitter)
{
	struct split_column *columns = splitter->columns.items, *contents = &columns[CONTENTS];

	put_number(contents, splitter->kinds.count);
	put_number(contents, columns[KINDS].at - columns[KINDS].start);
	vector_for_each(kind, &splitter->kinds) {
		put_number(contents, kind->id);
		put_number(contents, kind->end - kind->first);
		for (u32 i = kind->first; i < kind->end; i++) {
			put_number(contents, columns[i].width);
			put_number(contents, columns[i].at - columns[i].start);
		}
	}
}

size_t columns_split(struct splitter *splitter, const struct record_types *types,
		     const void *records, size_t size)
{
	vector_for_each(kind, &splitter->kinds)
		splitter->kind_of_id[kind->id] = 0;
	free(steal(splitter->kinds.items));
	splitter->kinds.count = splitter->used = 0;
	while (splitter->used < FIRST_OF_A_KIND)
		add_column(splitter, NULL);
	if (!put_records(splitter, types, records, (const u8 *)records + size))
		return 0;
	put_contents(splitter);
	return splitter->used;
}

struct cursor columns_part(const struct splitter *splitter, size_t index)
{
	const struct split_column *column = &splitter->columns.items[index];

	return cursor_over(column->start, column->at - column->start);
}
