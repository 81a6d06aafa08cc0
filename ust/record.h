/* SPDX-License-Identifier: MIT */
/*
 * A record before it is written to a ring, as a list of pieces on the caller's stack. Short fields
 * are gathered in `stage`. Long ones stay in the program's memory, with their length fixed, so that
 * they are copied only once.
 */
#ifndef WISP_UST_RECORD_H
#define WISP_UST_RECORD_H

#include "ust/arch.h"
#include "ust/route.h"

/* Scalars, lengths and marks must always fit, so only part of the stage is for other fields. */
#define STAGE_SPARE 256
#define STAGE_SIZE (STAGE_SPARE + WISP_FIELDS_MAX * sizeof(WISP_CUT_MARK) + sizeof(u64))

enum {
	PIECE_HEADER,
	PIECE_CONTEXTS,
	PIECE_FIELDS
};

struct staged_record {
	const void *description;
	u32 number;
	u32 size;	       /* of the fields */
	bool contexts_checked; /* they were read for this very record */
	/* For a cell (count.h), which is then in `stage`; or NULL. */
	const struct wisp_tally *tally;
	u32 hint;
	struct record_piece *end;
	/* The first two are filled in for each ring. */
	struct record_piece pieces[PIECE_FIELDS + 2 * WISP_FIELDS_MAX + 1];
	u8 stage[STAGE_SIZE] __aligned(8);
};

void record_gather(struct staged_record *record, const struct event_route *route,
		   const u8 *arguments);

static __always_inline u64 argument_word(const u8 *at)
{
	u64 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

#endif
