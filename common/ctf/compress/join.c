// SPDX-License-Identifier: MIT
#include "common/ctf/compress/columns.h"
#include "core/description.h"
#include "core/ring.h"

/* Reading a number may take `at` past `end`, into the next column or the slack, but only once. */
struct join_column {
	const u8 *at;
	const u8 *end;
	u64 previous; /* the last value, or the last blob's size */
	const u8 *previous_blob;
	u64 size;
	u32 width;
};

struct joiner {
	VECTOR(struct join_column) columns; /* the first names each record's kind */
	VECTOR(struct record_kind) kinds;
};

static __always_inline bool get_number(struct join_column *column, u64 *number)
{
	const u8 *at = column->at;
	u64 value;

	if (unlikely(at >= column->end))
		return false;
	value = *at & 0x7f;
	for (int shift = 7; *at++ & 0x80 && shift < 64; shift += 7)
		value |= (u64)(*at & 0x7f) << shift;
	column->at = at;
	*number = value;
	return true;
}

static bool read_kind(struct joiner *joiner, struct join_column *contents)
{
	u64 first = joiner->columns.count, id, count, width, size;

	if (!get_number(contents, &id) || !get_number(contents, &count) || !count ||
	    count > COLUMNS_MAX - first)
		return false;
	*vector_add(&joiner->kinds) = (struct record_kind){ id, first, first + count };
	while (count--) {
		if (!get_number(contents, &width) || !get_number(contents, &size) ||
		    ((u32)width != COLUMN_BLOB && !wisp_is_word_size(width)))
			return false;
		*vector_add(&joiner->columns) =
			(struct join_column){ .size = size, .width = width };
	}
	return true;
}

static bool read_contents(struct joiner *joiner, struct cursor bytes)
{
	struct join_column contents = { bytes.at, bytes.at + bytes.left };
	u64 kinds;

	if (!get_number(&contents, &kinds) ||
	    !get_number(&contents, &vector_add(&joiner->columns)->size))
		return false;
	while (kinds--)
		if (!read_kind(joiner, &contents))
			return false;
	cursor_take(&bytes, contents.at - bytes.at);
	vector_for_each(column, &joiner->columns) {
		column->at = column->previous_blob = bytes.at;
		cursor_take(&bytes, column->size);
		column->end = bytes.at;
	}
	return !bytes.failed && !bytes.left;
}

static __noinline u8 *join_blob(struct join_column *column, u64 number, u8 *to, const u8 *end)
{
	if (number) {
		if (column->at > column->end || number - 1 > (u64)(column->end - column->at))
			return NULL;
		column->previous = number - 1;
		column->previous_blob = column->at;
		column->at += column->previous;
	}
	if (column->previous > (u64)(end - to))
		return NULL;
	return mempcpy(to, column->previous_blob, column->previous);
}

static __always_inline u8 *join_field(struct join_column *column, u8 *to, const u8 *end)
{
	u32 width = column->width;
	u64 number, value;

	if (unlikely(to > end || !get_number(column, &number)))
		return NULL;
	if (unlikely(width == COLUMN_BLOB))
		return join_blob(column, number, to, end);
	value = column->previous += number >> 1 ^ -(number & 1);
	memcpy(to, &value, sizeof(value));
	return to + width;
}

static __always_inline u8 *join_header(u8 *to, u16 id, u64 time, bool is_long)
{
	struct wisp_long_header header = { WISP_LONG_HEADER, id, time };
	u64 word = time << 16 | id;

	if (unlikely(is_long))
		return mempcpy(to, &header, sizeof(header));
	memcpy(to, &word, sizeof(word));
	return to + WISP_SHORT_HEADER_SIZE;
}

static bool join_records(const struct joiner joiner, u8 *to, const u8 *end)
{
	struct join_column order = joiner.columns.items[0];
	struct join_column *times = NULL, *last = NULL;
	u64 time = 0, kind = -1, number, step;
	u16 id = 0;

	while (get_number(&order, &number)) {
		if (number >> 1 != kind) {
			kind = number >> 1;
			if (unlikely(kind >= joiner.kinds.count))
				return false;
			id = joiner.kinds.items[kind].id;
			times = &joiner.columns.items[joiner.kinds.items[kind].first];
			last = &joiner.columns.items[joiner.kinds.items[kind].end - 1];
		}
		if (unlikely(to > end || !get_number(times, &step)))
			return false;
		time += step;
		to = join_header(to, id, time, number & 1);
		for (struct join_column *column = times + 1; column <= last; column++)
			if (unlikely(!(to = join_field(column, to, end))))
				return false;
	}
	return to == end;
}

bool columns_join(struct cursor columns, void *records, size_t size)
{
	struct joiner joiner = {};
	bool whole = read_contents(&joiner, columns) &&
		     join_records(joiner, records, (u8 *)records + size);

	free(joiner.columns.items);
	free(joiner.kinds.items);
	return whole;
}
