// SPDX-License-Identifier: MIT OR GPL-2.0
#include "core/fetch.h"

/* What core/fetch_step.h asks of a back end. A verified step needs no bounds. */
#define wisp_bound(value, max) (value)
#define wisp_raw_word(fetch, from) wisp_fetch_word((fetch)->raw, from)
#define wisp_put_zeros(out, size) memset(out, 0, size)

static __always_inline u64 wisp_put_word(u8 *out, u64 word, u64 size)
{
	__builtin_memcpy(out, &word, sizeof(word));
	return size;
}

#include "core/fetch_step.h"

enum size_rule {
	SIZE_NONE,
	SIZE_WORD,
	SIZE_WORD_OR_NONE,
	SIZE_ANY
};

static const struct {
	enum size_rule size; /* what `size` may be */
	bool gives_size;     /* `size` bytes of output */
	u8 gives;	     /* or this many */
	u8 reads;	     /* bytes at `from` */
	u8 from_limit;	     /* where `from` is a number, not an offset */
	bool has_limit;	     /* in place of `from` */
} rules[WISP_STEP_COUNT] = {
	[WISP_STEP_MOVE] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_COPY] = { SIZE_ANY, .gives_size = true },
	[WISP_STEP_FACT] = { SIZE_WORD, .gives_size = true, .from_limit = WISP_FACT_COUNT },
	[WISP_STEP_PROCNAME] = { .gives = WISP_COMM_SIZE },
	[WISP_STEP_NOTE] = { .reads = 8 },
	[WISP_STEP_LOAD] = { .reads = 8 },
	[WISP_STEP_THREAD] = { .reads = 4 },
	[WISP_STEP_INDEX] = { SIZE_WORD, .reads = 8 },
	[WISP_STEP_FOLLOW] = { SIZE_WORD_OR_NONE },
	[WISP_STEP_EXTEND] = { SIZE_WORD },
	[WISP_STEP_GUARD] = { .reads = 8 },
	[WISP_STEP_ROOM] = { .reads = 8 },
	[WISP_STEP_VALUE] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_READ] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_MEMBER] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_NOT_IN] = { SIZE_WORD, .gives = 1 },
	[WISP_STEP_FAULTS] = { .gives = 1 },
	[WISP_STEP_READ_STRING] = { .has_limit = true },
	[WISP_STEP_READ_ARRAY] = { SIZE_WORD, .has_limit = true },
	[WISP_STEP_READ_SEQUENCE] = { SIZE_WORD, .has_limit = true },
	[WISP_STEP_READ_STRINGS] = { SIZE_WORD },
	[WISP_STEP_READ_ARGV] = { .reads = 8 },
	[WISP_STEP_READ_SOCKET] = { .reads = 4 },
	[WISP_STEP_READ_PEER] = { .reads = 8 },
	[WISP_STEP_STRING] = { .reads = 4 },
	[WISP_STEP_SEQUENCE] = { SIZE_WORD, .reads = 4 },
	[WISP_STEP_STACK] = { .from_limit = 2 },
};

static u64 limit_in_bytes(const struct wisp_step *step)
{
	return rules[step->kind].has_limit ? (u64)step->limit * (step->size ?: 1) : 0;
}

static bool step_valid(const struct wisp_step *step)
{
	static const u16 largest[] = {
		[SIZE_WORD] = 8, [SIZE_WORD_OR_NONE] = 8, [SIZE_ANY] = WISP_FIXED_MAX
	};
	enum size_rule size;

	if (step->kind >= WISP_STEP_COUNT)
		return false;
	size = rules[step->kind].size;
	if (step->size > largest[size] || (!step->size && (size == SIZE_WORD || size == SIZE_ANY)))
		return false;
	if (step->kind == WISP_STEP_READ_SEQUENCE && step->count_size > sizeof(u64))
		return false;
	if (rules[step->kind].has_limit)
		return limit_in_bytes(step) <= WISP_LIMIT_MAX;
	return step->from < (rules[step->kind].from_limit ?: WISP_RAW_MAX);
}

int wisp_fetch_verify(const struct wisp_step *steps, u32 count, struct wisp_fetch_needs *needs)
{
	*needs = (struct wisp_fetch_needs){};
	if (!count || count > WISP_STEPS_MAX)
		return -EINVAL;
	for (const struct wisp_step *step = steps; step < steps + count; step++) {
		u32 reads;

		if (!step_valid(step) ||
		    (step->kind == WISP_STEP_END) != (step == &steps[count - 1]))
			return -EINVAL;
		reads = rules[step->kind].reads;
		if (step->kind == WISP_STEP_MOVE || step->kind == WISP_STEP_COPY)
			reads = step->size;
		if (!rules[step->kind].from_limit && !rules[step->kind].has_limit)
			needs->input = max(needs->input, step->from + reads);
		needs->output +=
			rules[step->kind].gives_size ? step->size : rules[step->kind].gives;
		needs->varies |= step->kind >= WISP_STEP_READ_STRING;
	}
	return needs->input <= WISP_RAW_MAX && needs->output <= WISP_FIXED_MAX ? 0 : -E2BIG;
}

static u8 *put(u8 *out, const void *bytes, size_t size)
{
	memcpy(out, bytes, size);
	return out + size;
}

static u8 *read_strings(struct wisp_fetch *fetch, const struct wisp_step *step, u8 *out)
{
	u64 pointer_size = wisp_list_start(fetch, step), used = sizeof(u32);
	u32 count;

	while (fetch->value)
		used += wisp_list_next(fetch, pointer_size, used, out + used);
	count = fetch->length;
	memcpy(out, &count, sizeof(count));
	return out + used;
}

static u8 *read_socket(struct wisp_fetch *fetch, const struct wisp_step *step, u8 *out)
{
	struct wisp_socket socket = {};
	bool failed, cut, version6;

	wisp_read_socket(fetch, step, &socket);
	failed = wisp_end_field(fetch, true);
	if (step->add != WISP_SOCKET_ADDRESS)
		return out + wisp_put_word(out, wisp_socket_number(&socket, step), sizeof(u16));
	if (failed)
		return out + WISP_PUT_MARK(out, WISP_KERNEL_FAULT_MARK);
	if (socket.cut && (s64)fetch->length < 0)
		return out + WISP_PUT_MARK(out, WISP_UNKNOWN);

	*out = 0;
	cut = wisp_socket_is_cut(&socket);
	version6 = socket.family == WISP_AF_INET6;
	if (wisp_socket_is_ip(&socket) && !cut) {
		wisp_host_show_ip((char *)out, version6 ? socket.version6 : socket.version4,
				  version6);
	} else if (socket.family == WISP_AF_UNIX) {
		wisp_socket_mark_abstract(&socket);
		*put(out, socket.path, sizeof(socket.path)) = 0;
	}
	out += strlen((char *)out);
	return out + (cut ? WISP_PUT_MARK(out, WISP_KERNEL_CUT_MARK) : 1);
}

/* The bytes that a locator in the raw record points to, cut to the record. */
static const u8 *locate(const struct wisp_fetch *fetch, const struct wisp_step *step, u32 *size)
{
	u32 locator = wisp_raw_word(fetch, step->from);
	u64 start = min((u64)((locator & 0xffff) + step->add), (u64)fetch->raw_size);

	*size = min(locator >> 16, (u32)(fetch->raw_size - start));
	return fetch->raw + start;
}

/* For a step that varies, and then every field of fixed size, so that those need no check. */
static bool has_room(const struct wisp_fetch *fetch, u32 limit, const u8 *out)
{
	u32 longest = max(max(limit, fetch->raw_size), (u32)WISP_STRING_SIZE);

	return fetch->limit - out >= (long)longest + WISP_LIMIT_SLACK + WISP_FIXED_MAX;
}

static __attribute__((__noinline__)) u8 *other_step(struct wisp_fetch *fetch,
						    const struct wisp_step *step, u8 *out)
{
	const u8 *bytes;
	u32 size;

	if (step->kind >= WISP_STEP_READ_STRING && !has_room(fetch, limit_in_bytes(step), out))
		return NULL;
	switch (step->kind) {
	case WISP_STEP_FACT:
		return out + wisp_put_word(out, wisp_host_fact(fetch, step->from), step->size);
	case WISP_STEP_PROCNAME:
		wisp_host_procname(fetch, out);
		return out + WISP_COMM_SIZE;
	case WISP_STEP_COPY:
		return put(out, fetch->raw + step->from, step->size);
	case WISP_STEP_NOTE:
		if (wisp_raw_word(fetch, step->from) - step->add < step->range)
			wisp_host_note_code(fetch, wisp_raw_word(fetch, step->from));
		return out;
	case WISP_STEP_READ_STRINGS:
	case WISP_STEP_READ_ARGV:
		return read_strings(fetch, step, out);
	case WISP_STEP_STRING:
		bytes = locate(fetch, step, &size);
		out = put(out, bytes, strnlen((const char *)bytes, size));
		return out + WISP_PUT_MARK(out, "");
	case WISP_STEP_SEQUENCE:
		bytes = locate(fetch, step, &size);
		size /= step->size;
		return put(put(out, &size, sizeof(size)), bytes, size * step->size);
	case WISP_STEP_STACK:
		size = wisp_host_stack(fetch, step->from, out + sizeof(u32));
		return put(out, &size, sizeof(size)) + size * sizeof(u64);
	case WISP_STEP_READ_SOCKET:
	case WISP_STEP_READ_PEER:
		return read_socket(fetch, step, out);
	}
	return out + wisp_run_step(fetch, step, out);
}

/* Paths are common enough to be copied without going through the switch. */
u8 *wisp_fetch_run(struct wisp_fetch *fetch, const struct wisp_step *step, u8 *out)
{
	for (fetch->failed = false; out; step++) {
		out = wisp_fetch_moves(&step, fetch->raw, out);
		if (step->kind == WISP_STEP_END)
			break;
		if (step->kind == WISP_STEP_LOAD)
			fetch->value = wisp_load(fetch, step->from, step->mask);
		else if (step->kind == WISP_STEP_READ_STRING && !step->flags && !step->limit &&
			 has_room(fetch, 0, out))
			out += wisp_put_string(fetch, fetch->value + step->add,
					       WISP_STRING_SIZE - 1, 0, out);
		else
			out = other_step(fetch, step, out);
	}
	return out;
}
