// SPDX-License-Identifier: MIT
/* The TCP sockets that are in trouble, from sock_diag. */
#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "monitor/sampler/netlink.h"
#include "monitor/sampler/poll.h"

static char *show_endpoint(int family, const void *address, const void *port)
{
	char text[INET6_ADDRSTRLEN] = "";
	const u8 *bytes = port;

	inet_ntop(family, address, text, sizeof(text));
	return string_printf(family == AF_INET6 ? "[%s]:%u" : "%s:%u", text,
			     bytes[0] << 8 | bytes[1]);
}

static struct socket_row *add_socket(struct counter_sampler *sampler,
				     const struct inet_diag_msg *found)
{
	const struct inet_diag_sockid *id = &found->id;
	autofree char *inode = string_printf("%u", found->idiag_inode);
	autofree char *local = show_endpoint(found->idiag_family, id->idiag_src, &id->idiag_sport);
	autofree char *remote = show_endpoint(found->idiag_family, id->idiag_dst, &id->idiag_dport);
	struct socket_row *socket = row_add(sampler->now, socket, inode, local, remote);

	/* If the last list left it out, it had not retransmitted by then. */
	socket->row.fresh = sampler->sockets_listed;
	return socket;
}

static int take_socket(const struct nlmsghdr *message, void *sampler)
{
	const struct inet_diag_msg *found = mnl_nlmsg_get_payload(message);
	struct socket_row *socket;
	struct tcp_info info;

	if (mnl_nlmsg_get_payload_len(message) < sizeof(*found) || !found->idiag_inode)
		return MNL_CB_OK;
	netlink_copy(netlink_attribute(message, sizeof(*found), INET_DIAG_INFO), &info,
		     sizeof(info));
	if (found->idiag_state == TCP_LISTEN && found->idiag_rqueue) {
		socket = add_socket(sampler, found);
		socket->backlog = found->idiag_rqueue;
		socket->backlog_limit = found->idiag_wqueue;
	} else if (found->idiag_state != TCP_LISTEN && info.tcpi_total_retrans) {
		socket = add_socket(sampler, found);
		socket->retransmits = info.tcpi_total_retrans;
		socket->round_trip = info.tcpi_rtt / 1e6;
	}
	return MNL_CB_OK;
}

static int list_family(struct counter_sampler *sampler, int family)
{
	char buffer[NETLINK_REQUEST_SIZE] __aligned(8);
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct inet_diag_req_v2 *query = mnl_nlmsg_put_extra_header(request, sizeof(*query));
	struct mnl_socket *link = netlink_open(NETLINK_SOCK_DIAG);
	int error;

	if (!link)
		return -errno;
	request->nlmsg_type = SOCK_DIAG_BY_FAMILY;
	request->nlmsg_flags = NLM_F_DUMP;
	query->sdiag_family = family;
	query->sdiag_protocol = IPPROTO_TCP;
	query->idiag_ext = 1 << (INET_DIAG_INFO - 1);
	query->idiag_states = ((1 << (TCP_CLOSING + 1)) - 1) &
			      ~(1 << TCP_TIME_WAIT | 1 << TCP_SYN_RECV | 1 << TCP_CLOSE);
	error = netlink_ask(link, request, take_socket, sampler);
	mnl_socket_close(link);
	return error;
}

/* A dump walks all of the kernel's connections, so it is made only if a TCP counter has grown. */
static bool is_worth_listing(const struct counter_sampler *sampler)
{
	const struct tcp_row *now = row_of(sampler->now, tcp), *before;

	if (sampler->options.thorough || !sampler->before)
		return true;
	before = row_of(sampler->before, tcp);
	return now->retransmits > before->retransmits || now->overflows > before->overflows;
}

void poll_sockets(struct counter_sampler *sampler)
{
	int error;

	if (!sampler->live)
		return;
	if (!is_worth_listing(sampler)) {
		row_for_each(socket, sampler->before, socket)
			if (socket->retransmits > 0)
				counter_row_copy(sampler->now, COUNTERS_socket, socket);
		return;
	}
	error = list_family(sampler, AF_INET);
	if (error)
		counter_explain(sampler->now, COUNTER_socket_inode,
				"the kernel lists no sockets (it needs tcp_diag): %s",
				strerror(-error));
	else
		list_family(sampler, AF_INET6);
	sampler->sockets_listed = !error;
}
