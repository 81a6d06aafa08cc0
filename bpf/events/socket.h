/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The text of a socket's address. BPF's printf has no short form of IPv6 addresses (RFC 5952). */
#ifndef WISP_BPF_EVENTS_SOCKET_H
#define WISP_BPF_EVENTS_SOCKET_H

#include "bpf/events/maps.h"
#include "bpf/fetch.h"

#define SOCKET_TEXT_MAX 128
#define GROUPS 8

/* For the cursor of the hit. */
enum {
	TEXT_LENGTH,
	ZEROS_END, /* of the longest run of groups that are 0 */
	ZEROS_COUNT,
	ZEROS_SO_FAR
};

static __always_inline char *text_end(struct event_hit *hit)
{
	return (char *)hit->output +
	       at_most(hit->used + hit->cursor[TEXT_LENGTH], WISP_OUTPUT_MAX + SOCKET_TEXT_MAX);
}

#define ADD_TEXT(hit, format, value)                                                          \
	do {                                                                                  \
		static const char constant[] = format;                                        \
		u64 argument = (u64)(value);                                                  \
		long size = bpf_snprintf(text_end(hit), SOCKET_TEXT_MAX, constant, &argument, \
					 sizeof(argument));                                   \
                                                                                              \
		(hit)->cursor[TEXT_LENGTH] += size > 0 ? size - 1 : 0;                        \
	} while (0)

static __always_inline u64 group_of(const struct event_hit *hit, u64 number)
{
	const u8 *bytes = ((struct wisp_socket *)hit->socket)->version6 + number % GROUPS * 2;

	return bytes[0] << 8 | bytes[1];
}

static long find_zeros(u32 number, struct event_hit **hit)
{
	u64 *cursor = (*hit)->cursor;

	cursor[ZEROS_SO_FAR] = group_of(*hit, number) ? 0 : cursor[ZEROS_SO_FAR] + 1;
	if (cursor[ZEROS_SO_FAR] > max(cursor[ZEROS_COUNT], 1)) {
		cursor[ZEROS_COUNT] = cursor[ZEROS_SO_FAR];
		cursor[ZEROS_END] = number + 1;
	}
	return 0;
}

static long add_group(u32 number, struct event_hit **hit)
{
	u64 end = (*hit)->cursor[ZEROS_END], start = end - (*hit)->cursor[ZEROS_COUNT];

	if (number >= start && number < end) {
		if (number == start)
			ADD_TEXT(*hit, ":%c", ':');
	} else if (!number || number == end) {
		ADD_TEXT(*hit, "%x", group_of(*hit, number));
	} else {
		ADD_TEXT(*hit, ":%x", group_of(*hit, number));
	}
	return 0;
}

static __always_inline void add_version6(struct event_hit *hit, const u8 *address)
{
	hit->cursor[ZEROS_END] = hit->cursor[ZEROS_COUNT] = hit->cursor[ZEROS_SO_FAR] = 0;
	bpf_loop(GROUPS, find_zeros, &hit, 0);
	if (hit->cursor[ZEROS_COUNT] == 5 && hit->cursor[ZEROS_END] == 5 &&
	    group_of(hit, 5) == 0xffff)
		ADD_TEXT(hit, "::ffff:%pI4", address + 12);
	else
		bpf_loop(GROUPS, add_group, &hit, 0);
}

/* As read_socket() in core/fetch.c, once the address has been read. Returns the size. */
__noinline int put_socket_text(struct event_hit *hit)
{
	struct wisp_socket *socket;
	bool cut;

	if (!hit)
		return 0;
	socket = (void *)hit->socket;
	cut = wisp_socket_is_cut(socket);
	hit->cursor[TEXT_LENGTH] = 0;
	if (socket->family == WISP_AF_INET && !cut) {
		ADD_TEXT(hit, "%pI4", socket->version4);
	} else if (socket->family == WISP_AF_INET6 && !cut) {
		add_version6(hit, socket->version6);
	} else if (socket->family == WISP_AF_UNIX) {
		wisp_socket_mark_abstract(socket);
		hit->cursor[TEXT_LENGTH] =
			bpf_probe_read_kernel_str(text_end(hit), sizeof(socket->path) + 1,
						  socket->path) -
			1;
	}
	if (cut)
		return hit->cursor[TEXT_LENGTH] +
		       WISP_PUT_MARK(text_end(hit), WISP_KERNEL_CUT_MARK);
	return hit->cursor[TEXT_LENGTH] + WISP_PUT_MARK(text_end(hit), "");
}

#endif
