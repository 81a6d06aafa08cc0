/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The fetch steps that compute values and read memory. Both back ends compile this file, so an
 * event is the same by either. A function that writes at @out returns the size of its output. It
 * may touch WISP_LIMIT_SLACK bytes more than its limit allows.
 *
 * A back end defines these first:
 *
 *   wisp_raw_word(fetch, from)      the word at that offset of the raw record
 *   wisp_put_word(out, word, size)  stores all of the word, unaligned, and gives @size
 *   wisp_put_zeros(out, size)
 *   wisp_bound(value, max)          @value, with the proof that it is at most @max, which BPF's
 *                                   verifier needs. WISP_HOST_LIMIT is used only as such a @max.
 */
#ifndef WISP_CORE_FETCH_STEP_H
#define WISP_CORE_FETCH_STEP_H

#include "core/fetch.h"

#define WISP_BRACED_MAX 64 /* bytes between the braces */
#define WISP_PUT_MARK(out, mark) (__builtin_memcpy(out, mark, sizeof(mark)), sizeof(mark))

/* Linux's numbers, which no freestanding header has. */
enum {
	WISP_AF_UNIX = 1,
	WISP_AF_INET = 2,
	WISP_AF_INET6 = 10
};

/* Starts as a struct sockaddr. */
struct wisp_socket {
	u16 family;
	union {
		char path[WISP_SOCKET_MAX - sizeof(u16)];
		struct {
			u8 port[2];
			u8 version4[4];
			u8 version6[16];
		};
	};
	u8 size;  /* how much of that was read */
	bool cut; /* the address goes on past it */
};

#define WISP_SOCKET_HOLDS(socket, member) \
	((socket)->size >= offsetof(struct wisp_socket, member) + sizeof((socket)->member))

/* Returns whether the field has failed. With @marked, its own output says so. */
static __always_inline bool wisp_end_field(struct wisp_fetch *fetch, bool marked)
{
	if (likely(!fetch->failed))
		return false;
	fetch->failed = false;
	fetch->unmarked |= !marked;
	fetch->faults++;
	return true;
}

static __always_inline u64 wisp_load(struct wisp_fetch *fetch, u32 from, u64 mask)
{
	if (unlikely(fetch->withheld) && mask)
		fetch->failed = true;
	return wisp_raw_word(fetch, from) & mask;
}

static __always_inline bool wisp_read(struct wisp_fetch *fetch, void *to, u64 address, u64 size)
{
	if (!fetch->failed && wisp_host_read(fetch, to, address, size))
		return true;
	fetch->failed = true;
	return false;
}

static __always_inline u64 wisp_read_word(struct wisp_fetch *fetch, u64 address, u64 size)
{
	u64 word = 0;

	return wisp_read(fetch, &word, address, wisp_bound(size, sizeof(word))) ? word : 0;
}

static __always_inline u64 wisp_not_in(struct wisp_fetch *fetch, const struct wisp_step *step)
{
	if (fetch->failed) {
		fetch->failed = false; /* and no fault is counted, since the field itself says so */
		return WISP_NOT_IN_UNKNOWN;
	}
	for (u32 i = 0; i < ARRAY_SIZE(step->list); i++)
		if ((fetch->value & step->mask) == step->list[i])
			return 0;
	return 1;
}

/* Zero would pass for O_RDONLY, or no time at all. No system call accepts all ones. */
static __always_inline u64 wisp_read_member(struct wisp_fetch *fetch, const struct wisp_step *step)
{
	u64 word =
		fetch->value ? wisp_read_word(fetch, fetch->value + step->add, step->size) : ~0ULL;

	return wisp_end_field(fetch, true) ? ~0ULL : word;
}

/* With WISP_COUNTED in @flags, the string is known to end at @limit. */
static __always_inline u64 wisp_put_string(struct wisp_fetch *fetch, u64 address, u64 limit,
					   u32 flags, u8 *out)
{
	long length = -1;

	limit = wisp_bound(limit, WISP_HOST_LIMIT);
	if (likely(!fetch->failed)) {
		if (flags & WISP_COUNTED && !limit)
			return WISP_PUT_MARK(out, "");
		if (!address)
			return WISP_PUT_MARK(out, WISP_NULL_MARK);
		length = wisp_host_read_string(fetch, (char *)out, address, limit + 1);
	}
	if (unlikely(length < 0)) {
		fetch->failed = true;
		wisp_end_field(fetch, true);
		return flags & WISP_PROBE_MARKS ? WISP_PUT_MARK(out, WISP_FAULT_MARK) :
						  WISP_PUT_MARK(out, WISP_KERNEL_FAULT_MARK);
	}
	if (likely((u64)length <= limit))
		return length + 1;
	if (flags & WISP_COUNTED)
		return limit + WISP_PUT_MARK(out + limit, "");
	if (flags & WISP_PROBE_MARKS)
		return limit + WISP_PUT_MARK(out + limit, WISP_CUT_MARK);
	limit -= min(limit, (u64)sizeof(WISP_KERNEL_CUT_MARK) - 1);
	limit = wisp_bound(limit, WISP_HOST_LIMIT);
	return limit + WISP_PUT_MARK(out + limit, WISP_KERNEL_CUT_MARK);
}

static __always_inline u64 wisp_read_string(struct wisp_fetch *fetch, const struct wisp_step *step,
					    u64 address, u8 *out)
{
	u64 limit = step->limit ?: WISP_STRING_SIZE - 1, size;
	u32 flags = step->flags;

	if (flags & WISP_BRACES && !fetch->failed && address - fetch->length < step->range) {
		out[0] = '{';
		size = wisp_put_string(fetch, address, WISP_BRACED_MAX, flags, out + 1);
		size = wisp_bound(size, WISP_BRACED_MAX + WISP_LIMIT_SLACK);
		return size + WISP_PUT_MARK(out + size, "}");
	}
	if (flags & WISP_COUNTED && fetch->length <= limit)
		limit = fetch->length;
	else
		flags &= ~WISP_COUNTED;
	return wisp_put_string(fetch, address, limit, flags, out);
}

static __always_inline u64 wisp_read_items(struct wisp_fetch *fetch, u64 address, u64 size, u8 *out)
{
	size = wisp_bound(size, WISP_HOST_LIMIT);
	if (!address || !size || !wisp_read(fetch, out, address, size))
		wisp_put_zeros(out, size);
	wisp_end_field(fetch, false);
	return size;
}

static __always_inline u64 wisp_read_sequence(struct wisp_fetch *fetch,
					      const struct wisp_step *step, u64 address, u8 *out)
{
	u64 length = fetch->failed ? 0 : fetch->length;
	u64 kept = address ? min(length, (u64)step->limit) : 0;
	u64 size = wisp_put_word(out, kept, wisp_bound(step->count_size, sizeof(u64)));

	size += wisp_read_items(fetch, address, kept * step->size, out + size);
	out[size] = kept < length;
	return size + !!(step->flags & WISP_CUT_BYTE);
}

/*
 * A list of strings is a u32 count, and then wisp_list_next() for as long as `value` is not zero.
 * That leaves the count in `length`. This returns the size of the list's pointers.
 */
static __always_inline u64 wisp_list_start(struct wisp_fetch *fetch, const struct wisp_step *step)
{
	fetch->length = 0;
	if (step->kind == WISP_STEP_READ_STRINGS)
		return step->size;
	return (u32)wisp_raw_word(fetch, step->from) == sizeof(u32) ? sizeof(u32) : sizeof(u64);
}

/* The list has @used bytes so far. */
static __always_inline u64 wisp_list_next(struct wisp_fetch *fetch, u64 pointer_size, u64 used,
					  u8 *out)
{
	u64 slot = fetch->value, string = wisp_read_word(fetch, slot, pointer_size);

	fetch->value = 0;
	if (!string && !fetch->failed)
		return 0;
	if (fetch->length++ == WISP_STRINGS_MAX ||
	    used + sizeof(WISP_KERNEL_CUT_MARK) > WISP_STRING_SIZE) {
		wisp_end_field(fetch, true);
		return WISP_PUT_MARK(out, WISP_KERNEL_CUT_MARK);
	}
	if (string)
		fetch->value = slot + pointer_size;
	return wisp_put_string(fetch, string, WISP_STRING_SIZE - 1 - used, 0, out);
}

/*
 * @socket starts zeroed. For a peer the kernel gives the address's whole size, even if the buffer
 * had room for less. Where that room is not known, nothing is read: it might be whatever follows
 * the buffer.
 */
static __always_inline void wisp_read_socket(struct wisp_fetch *fetch, const struct wisp_step *step,
					     struct wisp_socket *socket)
{
	u64 word = wisp_raw_word(fetch, step->from), size = (u32)word, room = WISP_SOCKET_MAX;

	if (!fetch->value)
		return;
	if (step->kind == WISP_STEP_READ_PEER) {
		size = wisp_read_word(fetch, word & step->mask, sizeof(u32));
		room = (s64)fetch->length < 0 ? 0 : fetch->length;
	}
	size = min(size, (u64)WISP_SOCKET_MAX);
	socket->cut = room < size;
	size = wisp_bound(min(size, room), WISP_SOCKET_MAX);
	if (size && wisp_read(fetch, socket, fetch->value, size))
		socket->size = size;
	if (!WISP_SOCKET_HOLDS(socket, family))
		socket->family = 0;
}

static __always_inline bool wisp_socket_is_ip(const struct wisp_socket *socket)
{
	return socket->family == WISP_AF_INET || socket->family == WISP_AF_INET6;
}

/* The family or the port. */
static __always_inline u64 wisp_socket_number(const struct wisp_socket *socket,
					      const struct wisp_step *step)
{
	if (step->add == WISP_SOCKET_FAMILY)
		return socket->family;
	if (!wisp_socket_is_ip(socket) || !WISP_SOCKET_HOLDS(socket, port))
		return 0;
	return socket->port[0] << 8 | socket->port[1];
}

/* Whether its text ends with a mark. No part of an IP address is shown as one. */
static __always_inline bool wisp_socket_is_cut(const struct wisp_socket *socket)
{
	if (socket->family == WISP_AF_INET)
		return !WISP_SOCKET_HOLDS(socket, version4);
	return socket->family == WISP_AF_INET6 ? !WISP_SOCKET_HOLDS(socket, version6) : socket->cut;
}

/* An abstract name starts with a NUL, which is shown as ss(8) shows it. */
static __always_inline void wisp_socket_mark_abstract(struct wisp_socket *socket)
{
	if (socket->size > sizeof(socket->family) && !socket->path[0])
		socket->path[0] = '@';
}

/* Gives -1 for a step that a back end must run itself. */
static __always_inline long wisp_run_step(struct wisp_fetch *fetch, const struct wisp_step *step,
					  u8 *out)
{
	u64 address = fetch->value + step->add, size = step->size, word;

	switch (step->kind) {
	case WISP_STEP_LOAD:
		fetch->value = wisp_load(fetch, step->from, step->mask);
		return 0;
	case WISP_STEP_THREAD:
		fetch->value = wisp_load(fetch, step->from, ~0U);
		return 0;
	case WISP_STEP_INDEX:
		fetch->value += wisp_load(fetch, step->from, ~0ULL) * size;
		return 0;
	case WISP_STEP_FOLLOW:
		fetch->value = wisp_read_word(fetch, address, size ?: sizeof(u64));
		return 0;
	case WISP_STEP_EXTEND:
		fetch->value = wisp_extend(address, size, step->flags & WISP_SIGN_EXTEND);
		return 0;
	case WISP_STEP_GUARD:
		if ((s64)wisp_raw_word(fetch, step->from) < 0)
			fetch->value = 0;
		return 0;
	case WISP_STEP_ROOM:
		fetch->length = wisp_raw_word(fetch, step->from);
		return 0;
	case WISP_STEP_LENGTH:
		fetch->length = address;
		return 0;
	case WISP_STEP_MOVE:
		word = (wisp_load(fetch, step->from, ~0ULL) + step->add) & step->mask;
		return wisp_put_word(out, wisp_end_field(fetch, false) ? 0 : word, size);
	case WISP_STEP_VALUE:
		return wisp_put_word(out, wisp_end_field(fetch, false) ? 0 : address, size);
	case WISP_STEP_READ:
		wisp_put_word(out, wisp_read_word(fetch, address, size), size);
		wisp_end_field(fetch, false);
		return size;
	case WISP_STEP_MEMBER:
		return wisp_put_word(out, wisp_read_member(fetch, step), size);
	case WISP_STEP_NOT_IN:
		return wisp_put_word(out, wisp_not_in(fetch, step), 1);
	case WISP_STEP_FAULTS:
		fetch->unmarked = false;
		return wisp_put_word(out, fetch->faults, 1);
	case WISP_STEP_READ_STRING:
		return wisp_read_string(fetch, step, address, out);
	case WISP_STEP_READ_ARRAY:
		return wisp_read_items(fetch, address, step->limit * size, out);
	case WISP_STEP_READ_SEQUENCE:
		return wisp_read_sequence(fetch, step, address, out);
	default:
		return -1;
	}
}

#endif
