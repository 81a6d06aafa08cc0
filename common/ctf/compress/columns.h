/* SPDX-License-Identifier: MIT */
/*
 * A reversible transform of a packet's records, after which zstd finds far more. Each field of each
 * kind of event becomes a column, and each value is written relative to the one above it:
 *
 *	records   [A t1 x1 y1] [B t2 z1] [A t3 x2 y2]
 *	columns   kinds: A B A    A.time: t1, t3-t2    A.x: x1, x2-x1    A.y: ...    B.time: t2-t1
 *
 * Splitting needs the schemas. Joining does not, because a table of contents comes first.
 * doc/protocol.md gives the bytes.
 */
#ifndef WISP_COMMON_CTF_COMPRESS_COLUMNS_H
#define WISP_COMMON_CTF_COMPRESS_COLUMNS_H

#include "common/ctf/schema.h"

#define COLUMNS_MAX 65536
#define COLUMN_BLOB 0 /* as a width: a string, an array or a sequence */

/* Joining reads and writes whole words, up to this far behind the end of either buffer. */
#define COLUMNS_SLACK 32

struct record_types {
	const struct ctf_schema *contexts;		      /* or NULL */
	const struct ctf_schema *(*find)(void *data, u16 id); /* NULL for an unknown id */
	void *data;
};

/* An event id that occurs in a packet, and its columns. The first of them holds the times. */
struct record_kind {
	u16 id;
	u32 first;
	u32 end;
};

struct splitter;

struct splitter *splitter_new(void);
void splitter_free(struct splitter *splitter);

/*
 * Returns the number of parts, which are the table of contents and the columns; or 0 if the
 * records do not fit their types. Another process may be changing them.
 */
size_t columns_split(struct splitter *splitter, const struct record_types *types,
		     const void *records, size_t size);
/* It lasts until the next split. */
struct cursor columns_part(const struct splitter *splitter, size_t index);

/* Trusts nothing. False unless @columns gives exactly @size bytes of records. */
bool columns_join(struct cursor columns, void *records, size_t size);

#endif
