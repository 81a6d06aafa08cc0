// SPDX-License-Identifier: MIT
#include "monitor/sampler/delays.h"

#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "monitor/sampler/netlink.h"

/* This one version put new members among the old ones; the next moved them to the end. */
#define TASKSTATS_SHUFFLED 15

struct delay_link {
	struct mnl_socket *socket;
	u16 family;
	const char *problem;
};

static struct nlmsghdr *start_request(void *buffer, u16 family, u8 command)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family;
	header->cmd = command;
	header->version = 1;
	return request;
}

static int take_family(const struct nlmsghdr *message, void *family)
{
	netlink_copy(netlink_attribute(message, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID), family,
		     sizeof(u16));
	return MNL_CB_STOP;
}

static int find_family(struct delay_link *link)
{
	char buffer[NETLINK_REQUEST_SIZE] __aligned(8);
	struct nlmsghdr *request = start_request(buffer, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME);
	return netlink_ask(link->socket, request, take_family, &link->family);
}

static int take_statistics(const struct nlmsghdr *message, void *statistics)
{
	const struct nlattr *found =
		netlink_attribute(message, GENL_HDRLEN, TASKSTATS_TYPE_AGGR_TGID);

	if (found)
		found = netlink_find(mnl_attr_get_payload(found), mnl_attr_get_payload_len(found),
				     TASKSTATS_TYPE_STATS);
	netlink_copy(found, statistics, sizeof(struct taskstats));
	return MNL_CB_STOP;
}

static int ask_about(struct delay_link *link, int pid, struct taskstats *statistics)
{
	char buffer[NETLINK_REQUEST_SIZE] __aligned(8);
	struct nlmsghdr *request = start_request(buffer, link->family, TASKSTATS_CMD_GET);

	mnl_attr_put_u32(request, TASKSTATS_CMD_ATTR_TGID, pid);
	return netlink_ask(link->socket, request, take_statistics, statistics);
}

struct delay_link *delay_link_open(void)
{
	struct delay_link *link = zalloc(sizeof(*link));
	struct taskstats statistics = {};

	link->socket = netlink_open(NETLINK_GENERIC);
	if (!link->socket || find_family(link))
		link->problem = "the kernel offers no taskstats here";
	else if (ask_about(link, getpid(), &statistics))
		link->problem = "taskstats needs CAP_NET_ADMIN";
	else if (statistics.version == TASKSTATS_SHUFFLED)
		link->problem = "this kernel's taskstats has a layout of its own";
	return link;
}

void delay_link_close(struct delay_link *link)
{
	if (link && link->socket)
		mnl_socket_close(link->socket);
	free(link);
}

const char *delay_link_problem(const struct delay_link *link)
{
	return link->problem;
}

bool delay_link_read(struct delay_link *link, int pid, bool accounting, struct process_row *process)
{
	struct taskstats statistics = {};

	if (link->problem || ask_about(link, pid, &statistics) || !statistics.version)
		return false;
	process->cpu_wait = statistics.cpu_delay_total / 1e9;
	process->sleeps = statistics.nvcsw;
	process->preemptions = statistics.nivcsw;
	if (accounting) {
		process->io_wait = statistics.blkio_delay_total / 1e9;
		process->memory_wait =
			(statistics.swapin_delay_total + statistics.freepages_delay_total +
			 statistics.thrashing_delay_total) /
			1e9;
	}
	return true;
}
