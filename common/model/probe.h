/* SPDX-License-Identifier: MIT */
/*
 * The parser of what users give to -e:
 *
 *   kprobe:SYMBOL[+OFFSET]     uprobe:PATH:SYMBOL[+OFFSET]    usdt:PATH:PROVIDER:NAME
 *   kretprobe:SYMBOL           uretprobe:PATH:SYMBOL
 *
 * Each may end in a list, (NAME=VALUE:TYPE, ...). A value is argN or retval, with offsets and
 * dereferences as in C but counted in bytes: *(*(arg0+8)+16). Symbols and names may be patterns.
 */
#ifndef WISP_COMMON_MODEL_PROBE_H
#define WISP_COMMON_MODEL_PROBE_H

#include "common/base/memory.h"
#include "common/base/text.h"
#include "core/type.h"

#define PROBE_LENGTH_MAX 8192
#define PROBE_ARGUMENTS_MAX 16
#define PROBE_DEPTH_MAX 4
#define PROBE_RETVAL (-1)

enum probe_kind {
	PROBE_KPROBE,
	PROBE_KRETPROBE,
	PROBE_UPROBE,
	PROBE_URETPROBE,
	PROBE_USDT,
};

/*
 * The value starts as the source plus offsets[0]. Each of `depth` dereferences then loads from it
 * and adds the next offset. The last load has the type's size; all others are of a pointer.
 */
struct probe_argument {
	char *name;
	int source; /* the N of argN, or PROBE_RETVAL */
	u32 depth;
	s64 offsets[PROBE_DEPTH_MAX + 1];
	const struct wisp_type *type; /* NULL where the user gave none */
};

/* It owns its strings. */
struct probe {
	enum probe_kind kind;
	char *path;	/* NULL in the kernel; may be empty */
	char *provider; /* of a USDT probe */
	char *symbol;	/* or the name of a USDT probe */
	u64 offset;
	bool has_list;
	VECTOR(struct probe_argument) arguments;
};

/* Free @probe whether or not this succeeds. */
int probe_parse(const char *text, struct probe *probe);
void probe_free(struct probe *probe);
#define autoprobe __attribute__((cleanup(probe_free)))

const char *probe_kind_name(enum probe_kind kind);
const struct wisp_type *probe_type_named(const char *name); /* or NULL */

static inline bool probe_in_kernel(const struct probe *probe)
{
	return probe->kind == PROBE_KPROBE || probe->kind == PROBE_KRETPROBE;
}

/* The same for one that has not been parsed. */
static inline bool probe_text_in_kernel(const char *text)
{
	return string_after(text, "kprobe:") || string_after(text, "kretprobe:");
}

static inline bool probe_on_return(const struct probe *probe)
{
	return probe->kind == PROBE_KRETPROBE || probe->kind == PROBE_URETPROBE;
}

#endif
