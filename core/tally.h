/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Counting at the source: one description, for the module, BPF, programs and the daemon.
 *
 * A counting channel's rings (core/ring.h) hold cells in place of events. A cell has the figures of
 * one key, and a hit changes them in place for as long as the cell's sub-buffer is open:
 *
 *   hints     hash of a key ---> where its cell may be
 *   data      | cell cell cell cell cell | cell cell cell            |
 *               sealed, and so final       open           ^ head
 *
 * A key that is not found gets a new cell, which is committed as any record is. So a ring's one
 * writer needs no atomic operation, a hint may be wrong or missing, and keys that keep changing
 * cost no more than events would. A full ring counts the hit as lost. The daemon reads each cell
 * from time to time, and writes what it has gained as an ordinary event.
 *
 * A cell's figures are a latch, like a ring's marks: the writer fills the copy that `hits` does not
 * pick, and then stores hits + 1.
 *
 * To time one event against another, the first leaves its time in a table that all CPUs share
 * (core/timers.h), and the second takes it out and counts the difference.
 */
#ifndef WISP_CORE_TALLY_H
#define WISP_CORE_TALLY_H

#include "core/fetch.h"
#include "core/ring.h"

enum wisp_role {
	WISP_ROLE_NONE, /* the event is recorded */
	WISP_ROLE_COUNT,
	WISP_ROLE_ANNOUNCE, /* says which thread a timer is for, before another starts it */
	WISP_ROLE_START,
	WISP_ROLE_END,
	WISP_ROLES
};

enum wisp_tally_flag {
	WISP_TALLY_SIGNED = 1, /* the value is */
	WISP_TALLY_REAL = 2,   /* the value is a double's bits; in user space only */
	WISP_TALLY_HISTOGRAM = 4,
	WISP_TALLY_NESTS = 8,	   /* a start does not replace the last one of its name */
	WISP_TALLY_ANNOUNCER = 16, /* the key ends with that thread's id */
	WISP_TALLY_AT_ONCE = 32,   /* each hit gets a cell, and wakes the daemon */
};

/* What a hit gives besides its key: the two that name a timer, and the value. */
enum {
	WISP_PAIR_FIRST,
	WISP_PAIR_SECOND,
	WISP_VALUE,
	WISP_NUMBERS
};

#define WISP_TICK_SHIFT 28

/* What to do with the hits of one event, for one rule. */
struct wisp_tally {
	u8 role;
	u8 flags;
	u16 rule;		/* for the daemon */
	u8 sizes[WISP_NUMBERS]; /* in a recipe's output, before the key; 0 for none */
	u8 signs;		/* a bit for each */
	u64 timer;		/* the same for all that pair with each other */
	u64 least_ns;		/* a shorter time is not counted */
	u64 tick_ns;		/* of the channel's clock, in units of 2^-WISP_TICK_SHIFT */
};

struct wisp_figures {
	u64 sum, min, max;
};

struct wisp_cell {
	struct wisp_long_header header; /* with the event's id */
	u32 unused;
	union {
		struct {
			u16 rule;
			u16 bucket;
			u32 key_size;
		};
		u64 name;
	};
	u64 hits;
	struct wisp_figures figures[2];
	u8 key[]; /* CTF fields, and zeros up to a whole word */
};

#define WISP_KEY_WORDS_MAX 16 /* a longer key is not looked for */
#define WISP_CELL_SOUGHT_MAX (sizeof(struct wisp_cell) + WISP_KEY_WORDS_MAX * sizeof(u64))
#define WISP_HINT_WAYS 4
#define WISP_HINTS 8192
#define WISP_BUCKET_BITS 4 /* 16 to each power of two */

struct wisp_hints {
	u32 words[WISP_HINTS]; /* each a position in words, plus 1 */
};

#ifdef __bpf__
#define wisp_word_at(bytes) (*(u64 *)(bytes)) /* a copy would go byte by byte */
#else
struct wisp_unaligned {
	u64 word;
} __packed __attribute__((__may_alias__));
#define wisp_word_at(bytes) (((struct wisp_unaligned *)(bytes))->word)
#endif

static __always_inline u64 wisp_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static __always_inline u64 wisp_scale(u64 count, u64 factor)
{
	u64 high = count >> WISP_TICK_SHIFT, low = count - (high << WISP_TICK_SHIFT);

	return high * factor + (low * factor >> WISP_TICK_SHIFT);
}

static __always_inline u32 wisp_numbers_size(const struct wisp_tally *tally)
{
	return tally->sizes[WISP_PAIR_FIRST] + tally->sizes[WISP_PAIR_SECOND] +
	       tally->sizes[WISP_VALUE];
}

static inline bool wisp_tally_valid(const struct wisp_tally *tally)
{
	return tally->role < WISP_ROLES && tally->sizes[WISP_PAIR_FIRST] <= sizeof(u64) &&
	       tally->sizes[WISP_PAIR_SECOND] <= sizeof(u64) &&
	       tally->sizes[WISP_VALUE] <= sizeof(u64);
}

/* A recipe's output is put so that its numbers end where the key of @draft starts. */
static __always_inline void wisp_take_numbers(const struct wisp_tally *tally,
					      const struct wisp_cell *draft, u64 *numbers)
{
	u64 at = (sizeof(*draft) - wisp_numbers_size(tally)) & 127; /* the masks are for BPF */

	for (u32 i = 0; i < WISP_NUMBERS; i++) {
		numbers[i] = tally->sizes[i] ? wisp_extend(wisp_word_at((const u8 *)draft + at),
							   tally->sizes[i], tally->signs >> i & 1) :
					       0;
		at += tally->sizes[i] & 15;
	}
}

static __always_inline u32 wisp_top_bit(u64 word)
{
#ifdef __bpf__
	u64 bit = 0;

	for (u32 log = 6; log--;) {
		u64 is_above = -(word >> (1 << log));

		asm("" : "+r"(is_above)); /* or it becomes a branch */
		is_above >>= 63;
		word >>= is_above << log;
		bit += is_above << log;
	}
	return bit;
#else
	return 63 - __builtin_clzll(word);
#endif
}

#if defined(__KERNEL__) || defined(__bpf__)
#define wisp_is_real(flags) false
#define wisp_real(word) (word)
#define wisp_real_bits(real) (real)
#else
#define wisp_is_real(flags) ((flags)&WISP_TALLY_REAL)
#define wisp_real(word)       \
	((union {             \
		u64 bits;     \
		double real;  \
	}){ .bits = (word) }) \
		.real
#define wisp_real_bits(number)  \
	((union {               \
		u64 bits;       \
		double real;    \
	}){ .real = (number) }) \
		.bits
#endif

/* The values of a bucket have one sign, and differ by less than a sixteenth. */
static __always_inline u16 wisp_bucket(u8 flags, u64 value)
{
	bool negative = flags & (WISP_TALLY_SIGNED | WISP_TALLY_REAL) && (s64)value < 0;
	u32 shift;

	if (wisp_is_real(flags))
		return value >> (52 - WISP_BUCKET_BITS);
	value = negative ? -value : value;
	shift = wisp_top_bit(value | 1 << WISP_BUCKET_BITS) - WISP_BUCKET_BITS;
	return negative << 15 | ((shift << WISP_BUCKET_BITS) + (value >> shift));
}

static __always_inline struct wisp_figures
wisp_figures_add(u8 flags, const struct wisp_figures *old, u64 value)
{
	u64 bias = (u64)(flags & WISP_TALLY_SIGNED) << 63;

	if (wisp_is_real(flags))
		return (struct wisp_figures){
			wisp_real_bits(wisp_real(old->sum) + wisp_real(value)),
			wisp_real(value) < wisp_real(old->min) ? value : old->min,
			wisp_real(value) > wisp_real(old->max) ? value : old->max,
		};
	return (struct wisp_figures){ old->sum + value,
				      (value ^ bias) < (old->min ^ bias) ? value : old->min,
				      (value ^ bias) > (old->max ^ bias) ? value : old->max };
}

static __always_inline u32 wisp_cell_size(u32 key_size)
{
	return sizeof(struct wisp_cell) + (key_size + sizeof(u64) - 1) / sizeof(u64) * sizeof(u64);
}

/* For a draft whose key is there, with a word of zeros after it. */
static __always_inline void wisp_draft_name(struct wisp_cell *draft, const struct wisp_tally *tally,
					    u32 key_size, u64 value)
{
	u64 bucket = tally->flags & WISP_TALLY_HISTOGRAM ? wisp_bucket(tally->flags, value) : 0;

	draft->name = tally->rule | bucket << 16 | (u64)key_size << 32;
}

/* Makes it the cell of this one hit, but for the header. */
static __always_inline void wisp_draft_fill(struct wisp_cell *draft, u64 value)
{
	draft->unused = 0;
	draft->hits = 1;
	draft->figures[0] = (struct wisp_figures){};
	draft->figures[1] = (struct wisp_figures){ value, value, value };
}

/* Where a ring's writer looks for cells. */
struct wisp_cells {
	struct wisp_hints *hints;
	u8 *open; /* the sub-buffer under the head */
	u64 head;
	u64 subbuf_size;
};

static __always_inline bool wisp_cell_matches(const struct wisp_cell *cell, u16 id,
					      const struct wisp_cell *draft)
{
	if (cell->name != draft->name ||
	    (u32)wisp_word_at(cell) != ((u32)id << 16 | WISP_LONG_HEADER))
		return false;
	for (u32 at = 0; at < WISP_KEY_WORDS_MAX * sizeof(u64) && at < draft->key_size;
	     at += sizeof(u64))
		if (wisp_word_at(cell->key + at) != wisp_word_at(draft->key + at))
			return false;
	return true;
}

/*
 * The cell that has the draft's key, or NULL. *@hint is then where to note a new one. Whatever the
 * hints and the head hold, the cell lies inside the sub-buffer.
 */
static __always_inline struct wisp_cell *wisp_cell_find(const struct wisp_cells *cells, u16 id,
							const struct wisp_cell *draft, u32 *hint)
{
	u64 hash = draft->name + ((u64)id << 48), used = cells->head & (cells->subbuf_size - 1);
	u32 first = (cells->head - used) / sizeof(u64) + 1, set;

	for (u32 at = 0; at < WISP_KEY_WORDS_MAX * sizeof(u64) && at < draft->key_size;
	     at += sizeof(u64))
		hash = wisp_mix(hash, wisp_word_at(draft->key + at));
	set = wisp_mix(hash, 0) & (WISP_HINTS - WISP_HINT_WAYS);
	for (u32 way = 0; way < WISP_HINT_WAYS; way++) {
		u64 offset = (u64)(READ_ONCE(cells->hints->words[set + way]) - first) * sizeof(u64);

		*hint = set + way;
		if (offset >= used || offset > cells->subbuf_size - WISP_CELL_SOUGHT_MAX)
			return NULL;
		if (likely(wisp_cell_matches((void *)(cells->open + offset), id, draft)))
			return (void *)(cells->open + offset);
	}
	*hint = set + cells->head / sizeof(u64) / 3 % WISP_HINT_WAYS; /* any will do */
	return NULL;
}

static __always_inline bool wisp_cell_is_sought(const struct wisp_tally *tally, u32 key_size)
{
	return key_size <= WISP_KEY_WORDS_MAX * sizeof(u64) && !(tally->flags & WISP_TALLY_AT_ONCE);
}

static __always_inline void wisp_hint_set(struct wisp_hints *hints, u32 hint, u64 position)
{
	WRITE_ONCE(hints->words[hint % WISP_HINTS], position / sizeof(u64) + 1);
}

/* For a writer that nothing can interrupt with another write to this ring. */
static __always_inline void wisp_cell_add(struct wisp_cell *cell, u8 flags, u64 value)
{
	u64 hits = READ_ONCE(cell->hits);

	smp_wmb(); /* As barrier B. */
	cell->figures[~hits & 1] = wisp_figures_add(flags, &cell->figures[hits & 1], value);
	smp_store_release(&cell->hits, hits + 1); /* As barrier A. */
}

#endif
