/* SPDX-License-Identifier: MIT */
/* The heaviest rows of a table that is too long to show, in bounded memory. It copies their text.
 */
#ifndef WISP_ANALYZE_WRITE_SHORTLIST_H
#define WISP_ANALYZE_WRITE_SHORTLIST_H

#include "analyze/write/answer.h"

struct shortlist *shortlist_new(const struct table *table, u64 limit);
void shortlist_add(struct shortlist *list, const union cell *cells);
/* Gives those that are left in the order in which they came, and frees the list. */
void shortlist_end(struct shortlist *list, void (*take)(void *state, const union cell *cells),
		   void *state);

#endif
