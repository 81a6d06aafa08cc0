// SPDX-License-Identifier: MIT
/*
 * The kernel's answers about sockets and about delays: messages, each behind a u16 size. Their
 * framing is the kernel's word, so it is made sound here.
 * Covers: monitor/sampler/netlink monitor/sampler/socket monitor/sampler/delays
 */
#include "monitor/sampler/delays.h"
#include "monitor/sampler/netlink.h"
#include "monitor/sampler/poll.h"
#include "tests/fuzz/fuzz.h"

static struct cursor answers;

__typeof__(mnl_socket_sendto) __wrap_mnl_socket_sendto;
__typeof__(mnl_socket_recvfrom) __wrap_mnl_socket_recvfrom;

ssize_t __wrap_mnl_socket_sendto(const struct mnl_socket *link, const void *bytes, size_t size)
{
	return size;
}

ssize_t __wrap_mnl_socket_recvfrom(const struct mnl_socket *link, void *bytes, size_t room)
{
	size_t size = min(room, cursor_get(&answers, u16));

	cursor_copy(&answers, bytes, size);
	((struct nlmsghdr *)bytes)->nlmsg_len = size;
	errno = ENOBUFS;
	return answers.failed ? -1 : (ssize_t)size;
}

void fuzz(struct cursor input)
{
	autosample struct counter_sample *sample = counter_sample_new();
	struct process_row process = {};
	struct delay_link *link;

	answers = input;
	poll_sockets(&(struct counter_sampler){ .live = true, .now = sample });
	row_for_each(socket, sample, socket)
		require(socket->backlog > 0 || socket->retransmits > 0);
	answers = input;
	link = delay_link_open();
	if (delay_link_read(link, 1, true, &process))
		require(!delay_link_problem(link) && process.cpu_wait >= 0);
	delay_link_close(link);
}
