// SPDX-License-Identifier: MIT OR GPL-2.0
#include "core/copy.h"

/* Linux's numbers and layouts, which no freestanding header has. */
enum {
	FAMILY_UNIX = 1,
	FAMILY_INET = 2,
	FAMILY_INET6 = 10
};

struct socket_address {
	u16 family;
	union {
		char path[WISP_SOCKET_MAX - sizeof(u16)];
		struct {
			u8 port[2];
			u8 version4[4];
			u8 version6[16];
		};
	};
};

/* No step that varies gives more than this, except those that copy the raw record. */
#define PEEK_ROOM (WISP_PEEK_MAX + 32)

enum size_rule {
	SIZE_NONE,
	SIZE_WORD,
	SIZE_ANY
};

static const struct {
	enum size_rule size; /* what `size` may be */
	bool gives_size;     /* `size` bytes of output */
	u8 gives;	     /* or this many */
	u8 reads;	     /* bytes at `from` */
	u8 from_limit;	     /* where `from` is a number, not an offset */
} rules[WISP_STEP_COUNT] = {
	[WISP_STEP_MOVE] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_COPY] = { SIZE_ANY, .gives_size = true },
	[WISP_STEP_FACT] = { SIZE_WORD, .gives_size = true, .from_limit = WISP_FACT_COUNT },
	[WISP_STEP_PROCNAME] = { .gives = WISP_COMM_SIZE },
	[WISP_STEP_NOTE] = { .reads = 8 },
	[WISP_STEP_LOAD] = { .reads = 8 },
	[WISP_STEP_THREAD] = { .reads = 4 },
	[WISP_STEP_GUARD] = { .reads = 8 },
	[WISP_STEP_ROOM] = { .reads = 8 },
	[WISP_STEP_PEEK] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_MEMBER] = { SIZE_WORD, .gives_size = true },
	[WISP_STEP_FAULTS] = { .gives = 1 },
	[WISP_STEP_PEEK_STRINGS] = { SIZE_WORD },
	[WISP_STEP_PEEK_ARGV] = { .reads = 8 },
	[WISP_STEP_PEEK_SOCKET] = { .reads = 4 },
	[WISP_STEP_PEEK_PEER] = { .reads = 8 },
	[WISP_STEP_STRING] = { .reads = 4 },
	[WISP_STEP_SEQUENCE] = { SIZE_WORD, .reads = 4 },
	[WISP_STEP_STACK] = { .from_limit = 2 },
};

static bool step_valid(const struct wisp_step *step)
{
	static const u16 largest[] = { [SIZE_WORD] = 8, [SIZE_ANY] = WISP_FIXED_MAX };
	enum size_rule size;

	if (step->kind >= WISP_STEP_COUNT)
		return false;
	size = rules[step->kind].size;
	return step->from < (rules[step->kind].from_limit ?: WISP_RAW_MAX) &&
	       step->size <= largest[size] && (step->size || size == SIZE_NONE);
}

int wisp_copy_verify(const struct wisp_step *steps, u32 count, struct wisp_copy_needs *needs)
{
	*needs = (struct wisp_copy_needs){};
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
		if (!rules[step->kind].from_limit)
			needs->input = max(needs->input, step->from + reads);
		needs->output +=
			rules[step->kind].gives_size ? step->size : rules[step->kind].gives;
		needs->varies |= step->kind >= WISP_STEP_PEEK_STRING;
	}
	return needs->input <= WISP_RAW_MAX && needs->output <= WISP_FIXED_MAX ? 0 : -E2BIG;
}

static u8 *put(u8 *out, const void *bytes, size_t size)
{
	memcpy(out, bytes, size);
	return out + size;
}

static u8 *put_word(u8 *out, u64 word, u32 size)
{
	__builtin_memcpy(out, &word, sizeof(word));
	return out + size;
}

/* Zero if it cannot be read, so that a broken chain of pointers stays broken. */
static u64 peek(struct wisp_copy *copy, u64 address, u32 size)
{
	u64 word = 0;

	if (wisp_host_read(copy, &word, address, size))
		return word;
	copy->faults++;
	return 0;
}

/* Zero would pass for O_RDONLY, or no time at all. No call accepts all ones. */
static u64 peek_member(struct wisp_copy *copy, const struct wisp_step *step)
{
	u64 word = 0;

	if (!copy->address)
		return ~0ULL;
	if (wisp_host_read(copy, &word, copy->address + step->add, step->size))
		return word;
	copy->faults++;
	return ~0ULL;
}

/* Gives at most @room bytes, or the words for a string that is missing. */
static __always_inline u8 *peek_string(struct wisp_copy *copy, u64 address, u32 room, u8 *out)
{
	long length;

	if (!address && !copy->faults)
		return put(out, "(null)", sizeof("(null)"));
	length = wisp_host_read_string(copy, (char *)out, address, room);
	if (length < 0) {
		copy->faults++;
		return put(out, WISP_UNREADABLE, sizeof(WISP_UNREADABLE));
	}
	if (length < room)
		return out + length + 1;
	return put(out + room - sizeof(WISP_CUT), WISP_CUT, sizeof(WISP_CUT));
}

static u8 *peek_strings(struct wisp_copy *copy, u32 pointer_size, u8 *start)
{
	const u8 *end = start + WISP_PEEK_MAX;
	u8 *out = start + sizeof(u32);
	u32 count = 0;

	for (u64 slot = copy->address; slot; slot += pointer_size) {
		u32 faults = copy->faults;
		u64 string = peek(copy, slot, pointer_size);

		if (!string && copy->faults == faults)
			break;
		if (count++ == WISP_STRINGS_MAX || end - out < (long)sizeof(WISP_CUT)) {
			out = put(out, WISP_CUT, sizeof(WISP_CUT));
			break;
		}
		out = peek_string(copy, string, end - out, out);
		if (!string)
			break;
	}
	memcpy(start, &count, sizeof(count));
	return out;
}

/* Whether the first @size bytes of a socket's address hold all of @member. */
#define HOLDS(size, member) \
	((size) >=          \
	 offsetof(struct socket_address, member) + sizeof((struct socket_address){}.member))

/* @cut says that the address goes on past @size bytes. No part of a number is shown as one. */
static u8 *peek_socket(struct wisp_copy *copy, u32 size, bool cut, s64 part, u8 *out)
{
	struct socket_address socket = {};
	bool readable, version6, ip;

	size = copy->address ? min(size, (u32)sizeof(socket)) : 0;
	readable = !size || wisp_host_read(copy, &socket, copy->address, size);
	copy->faults += !readable;
	if (!HOLDS(size, family))
		socket.family = 0;
	version6 = socket.family == FAMILY_INET6;
	ip = version6 || socket.family == FAMILY_INET;
	if (part == WISP_SOCKET_FAMILY)
		return put_word(out, socket.family, sizeof(u16));
	if (part == WISP_SOCKET_PORT)
		return put_word(out,
				ip && HOLDS(size, port) ? socket.port[0] << 8 | socket.port[1] : 0,
				sizeof(u16));
	if (!readable)
		return put(out, WISP_UNREADABLE, sizeof(WISP_UNREADABLE));

	*out = 0;
	if (ip) {
		cut = version6 ? !HOLDS(size, version6) : !HOLDS(size, version4);
		if (!cut)
			wisp_host_show_ip((char *)out, version6 ? socket.version6 : socket.version4,
					  version6);
	} else if (socket.family == FAMILY_UNIX) {
		/* An abstract name starts with a NUL, which is shown as ss(8) shows it. */
		if (size > sizeof(socket.family) && !socket.path[0])
			socket.path[0] = '@';
		*put(out, socket.path, sizeof(socket.path)) = 0;
	}
	out += strlen((char *)out);
	return cut ? put(out, WISP_CUT, sizeof(WISP_CUT)) : out + 1;
}

/*
 * The kernel gives the address's whole size, even if the buffer had room for less. Where either is
 * not known, nothing is read: it might be whatever follows the buffer.
 */
static u8 *peek_peer(struct wisp_copy *copy, const struct wisp_step *step, u8 *out)
{
	u64 size_address = wisp_copy_word(copy->raw, step->from) & step->mask;
	bool text = step->add == WISP_SOCKET_ADDRESS;
	u32 size = 0, held;

	if (copy->address && !wisp_host_read(copy, &size, size_address, sizeof(size)) && text)
		return put(out, WISP_UNREADABLE, sizeof(WISP_UNREADABLE));
	if (size && copy->room < 0 && text)
		return put(out, WISP_UNKNOWN, sizeof(WISP_UNKNOWN));
	size = min(size, (u32)WISP_SOCKET_MAX);
	held = copy->room < 0 ? 0 : min((s64)size, copy->room);
	return peek_socket(copy, held, held < size, step->add, out);
}

/* The bytes that a locator in the raw record points to, cut to the record. */
static const u8 *locate(const struct wisp_copy *copy, const struct wisp_step *step, u32 *size)
{
	u32 locator = wisp_copy_word(copy->raw, step->from);
	u64 start = min((u64)((locator & 0xffff) + step->add), (u64)copy->raw_size);

	*size = min(locator >> 16, (u32)(copy->raw_size - start));
	return copy->raw + start;
}

/* For a step that varies, and then every field of fixed size, so that those need no check. */
static bool has_room(const struct wisp_copy *copy, const u8 *out)
{
	return copy->limit - out >= (long)max(copy->raw_size + 8, (u32)PEEK_ROOM) + WISP_FIXED_MAX;
}

static u8 *varying_step(struct wisp_copy *copy, const struct wisp_step *step, u8 *out)
{
	const u8 *bytes;
	u32 size;

	if (!has_room(copy, out))
		return NULL;
	switch (step->kind) {
	case WISP_STEP_PEEK_STRINGS:
		return peek_strings(copy, step->size, out);
	case WISP_STEP_PEEK_ARGV:
		size = wisp_copy_word(copy->raw, step->from);
		return peek_strings(copy, size == sizeof(u32) ? size : sizeof(u64), out);
	case WISP_STEP_PEEK_SOCKET:
		return peek_socket(copy, wisp_copy_word(copy->raw, step->from), false, step->add,
				   out);
	case WISP_STEP_PEEK_PEER:
		return peek_peer(copy, step, out);
	case WISP_STEP_STRING:
		bytes = locate(copy, step, &size);
		return put_word(put(out, bytes, strnlen((const char *)bytes, size)), 0, 1);
	case WISP_STEP_SEQUENCE:
		bytes = locate(copy, step, &size);
		size /= step->size;
		return put(put_word(out, size, sizeof(u32)), bytes, size * step->size);
	default:
		size = wisp_host_stack(copy, step->from, out + sizeof(u32));
		return put(out, &size, sizeof(size)) + size * sizeof(u64);
	}
}

static __attribute__((__noinline__)) u8 *other_step(struct wisp_copy *copy,
						    const struct wisp_step *step, u8 *out)
{
	switch (step->kind) {
	case WISP_STEP_FACT:
		return put_word(out, wisp_host_fact(copy, step->from), step->size);
	case WISP_STEP_PROCNAME:
		wisp_host_procname(copy, out);
		return out + WISP_COMM_SIZE;
	case WISP_STEP_COPY:
		return put(out, copy->raw + step->from, step->size);
	case WISP_STEP_NOTE:
		wisp_host_note_code(copy, wisp_copy_word(copy->raw, step->from));
		return out;
	case WISP_STEP_THREAD:
		copy->address = (u32)wisp_copy_word(copy->raw, step->from);
		return out;
	case WISP_STEP_FOLLOW:
		copy->address = peek(copy, copy->address + step->add, sizeof(u64));
		return out;
	case WISP_STEP_GUARD:
		if ((s64)wisp_copy_word(copy->raw, step->from) < 0)
			copy->address = 0;
		return out;
	case WISP_STEP_ROOM:
		copy->room = wisp_copy_word(copy->raw, step->from);
		return out;
	case WISP_STEP_PEEK:
		return put_word(out, peek(copy, copy->address + step->add, step->size), step->size);
	case WISP_STEP_MEMBER:
		return put_word(out, peek_member(copy, step), step->size);
	case WISP_STEP_FAULTS:
		return put_word(out, copy->faults, 1);
	default:
		return varying_step(copy, step, out);
	}
}

/* Paths are common enough to be copied without the way through a switch. */
u8 *wisp_copy_run(struct wisp_copy *copy, const struct wisp_step *step, u8 *out)
{
	for (; out; step++) {
		out = wisp_copy_moves(&step, copy->raw, out);
		if (step->kind == WISP_STEP_END)
			break;
		if (step->kind == WISP_STEP_LOAD)
			copy->address = wisp_copy_word(copy->raw, step->from) & step->mask;
		else if (step->kind != WISP_STEP_PEEK_STRING)
			out = other_step(copy, step, out);
		else if (has_room(copy, out))
			out = peek_string(copy, copy->address + step->add, WISP_PEEK_MAX, out);
		else
			out = NULL;
	}
	return out;
}
